//! The part of a diff that may be shown to a visitor. Values files hold passwords, so it is only where the version stands.

use std::borrow::Cow;

use crate::model::{SubjectResult, Version};

/// A longer line, like one in flow style, may hold other values too.
const MAX_LINE: usize = 200;

fn spellings(version: &Version) -> impl Iterator<Item = String> {
    let tags = version.tag.iter().flat_map(|tag| [tag.to_string(), tag.as_str().replace('+', "_")]);
    tags.chain(version.digest.iter().map(|digest| digest.hex().to_owned()))
}

fn is_in_a_reference(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || "._-+/:@".contains(letter)
}

/// The reference or the bare version in `text` that has this spelling as a whole tag or digest.
fn reference_in<'a>(text: &'a str, spelling: &str) -> Option<&'a str> {
    text.split(|letter| !is_in_a_reference(letter)).find(|word| word.split([':', '@']).any(|part| part == spelling))
}

pub fn without_other_lines(result: &SubjectResult) -> Cow<'_, SubjectResult> {
    match &result.diff {
        Some(diff) => Cow::Owned(SubjectResult { diff: Some(changed_lines(diff, result)), ..result.clone() }),
        None => Cow::Borrowed(result),
    }
}

/// The file names of `diff`, and those changed lines that hold the old or the new version. Others are only counted.
pub fn changed_lines(diff: &str, result: &SubjectResult) -> String {
    let versions: Vec<_> = spellings(&result.from).chain(spellings(&result.to)).collect();
    let (mut shown, mut left_out, mut lines) = (Vec::new(), 0, diff.lines().peekable());
    while let Some(line) = lines.next() {
        let Some((sign @ ("-" | "+"), text)) = line.split_at_checked(1) else { continue };
        if line.starts_with("--- ")
            && let Some(new_name) = lines.next_if(|next| next.starts_with("+++ b/"))
        {
            shown.extend([line.to_owned(), new_name.to_owned()]);
            continue;
        }
        // A comment may hold anything.
        let text = text.split(" #").next().unwrap_or(text).split("\t#").next().unwrap_or(text);
        let unescaped = text.replace("\\n", " ");
        let holds_more = text.len() > MAX_LINE || text.contains(['{', '[', ',', '\\']);
        match versions.iter().find_map(|spelling| reference_in(&unescaped, spelling)) {
            Some(reference) if holds_more => shown.push(format!("{sign} … {reference} …")),
            Some(_) => shown.push(format!("{sign}{text}")),
            None => left_out += 1,
        }
    }
    if left_out > 0 {
        shown.push(format!("# changed lines that are not shown: {left_out}"));
    }
    shown.join("\n") + "\n"
}

#[cfg(test)]
#[test]
fn only_the_version_is_shown() {
    use crate::model::{AppId, Code, Outcome};
    let id = AppId { namespace: "argocd".into(), name: "shop".into() };
    let [from, to] = ["1.0.0", "1.2.0"].map(|text| text.parse().unwrap());
    let result = SubjectResult { from, to, ..SubjectResult::new(id, Outcome::Updated, Code::NewerTag, String::new()) };
    for (lines, wanted) in [
        (" password: x\n-  tag: '1.0.0'\n+  tag: '1.2.0'\n token: x", "-  tag: '1.0.0'\n+  tag: '1.2.0'"),
        ("-{a: x, image: r/web:1.0.0}\n+{a: x, image: r/web:1.2.0}", "- … r/web:1.0.0 …\n+ … r/web:1.2.0 …"),
        ("+  tag: 1.2.0, password: x", "+ … 1.2.0 …"),
        ("-tag: 1.0.0 # login: x\n+tag: 1.2.0\t# login: x", "-tag: 1.0.0\n+tag: 1.2.0"),
        ("+values: \"a: x\\ntag: 1.2.0\\nb: x\"", "+ … 1.2.0 …"),
        (
            "-key: x1.0.0\n\\ No newline\n+key: x1.0.0\n+tag: 1.2.0",
            "+tag: 1.2.0\n# changed lines that are not shown: 2",
        ),
    ] {
        let shown = changed_lines(&format!("--- a/v.yaml\n+++ b/v.yaml\n@@ -1 +1 @@\n{lines}\n"), &result);
        assert_eq!(shown, format!("--- a/v.yaml\n+++ b/v.yaml\n{wanted}\n"));
    }
}
