//! A batch must give what single edits give, each parsed and verified, and must parse far less.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use super::parse::PARSED_BYTES;
use super::*;

/// For each step, the text before and after it.
type Results = Vec<Result<Option<(String, String)>, Error>>;

fn one_by_one(text: &str, steps: &[EditStep]) -> Results {
    let mut text = text.to_owned();
    let make = |step: &EditStep| {
        let (mut file, mut changed) = (Document::parse(text.as_str()).unwrap(), false);
        for (document, op) in step {
            if let Some(after) = apply(&file, *document, op)? {
                file = after;
                changed = true;
            }
        }
        let before = std::mem::replace(&mut text, file.text().to_owned());
        Ok(changed.then(|| (before, text.clone())))
    };
    steps.iter().map(make).collect()
}

fn batched(file: &Document, steps: &[EditStep]) -> Results {
    apply_all(file, steps, |before, after| (before.to_owned(), after.to_owned()))
}

fn path(text: &str) -> KeyPath {
    text.parse().unwrap()
}

fn set(key: &str, value: &str) -> Op {
    Op::Set(path(key), Value::text(value))
}

fn parameter(list: &str, name: &str) -> [Op; 2] {
    [("value", Value::text("2.0")), ("forceString", Value::bool(true))].map(|(field, value)| Op::SetField {
        list: path(list),
        name: name.into(),
        field,
        value,
    })
}

fn seed(list: &str) -> Op {
    let item = Value::map([("name", Value::text("old")), ("value", Value::text("1.0"))]);
    Op::Seed(path(list), Value::List(vec![item]).into())
}

fn in_first(ops: impl IntoIterator<Item = Op>) -> EditStep {
    ops.into_iter().map(|op| (0, op)).collect()
}

/// The parser's work for `steps`, in whole parses of the edited file, and how many steps changed it.
fn cost(text: &str, steps: &[EditStep]) -> (usize, usize) {
    let file = Document::parse(text).unwrap();
    PARSED_BYTES.set(0);
    let sizes: Vec<_> = apply_all(&file, steps, |_, after| after.len()).into_iter().flatten().flatten().collect();
    (PARSED_BYTES.get().div_ceil(*sizes.last().unwrap()), sizes.len())
}

/// A file with `count` parts, and a step for each.
struct Case {
    head: &'static str,
    part: &'static str,
    step: fn(usize) -> EditStep,
}

impl Case {
    fn build(&self, count: usize) -> (String, Vec<EditStep>) {
        let parts: String = (0..count).map(|n| self.part.replace('N', &n.to_string())).collect();
        (self.head.to_owned() + &parts, (0..count).map(self.step).collect())
    }
}

const COMMON_CASES: &[Case] = &[
    Case { head: "", part: "appN:\n  tag: 1.0.0 # note\n", step: |n| in_first([set(&format!("app{n}.tag"), "2.0")]) },
    Case {
        head: "",
        part: "appN:\n  tag:\n",
        step: |n| in_first(["tag", "digest", "name"].map(|key| set(&format!("app{n}.{key}"), "v2"))),
    },
    Case { head: "tags:\n  x: 1\nz: 1\n", part: "", step: |n| in_first([set(&format!("tags.app{n}.tag"), "v2")]) },
    Case { head: "{\"tags\": {}}\n", part: "", step: |n| in_first([set(&format!("tags.app{n}"), "v2")]) },
    Case { head: "a: &a\n  x: 1\nb: *a\n", part: "", step: |n| in_first([set(&format!("b.app{n}"), "v2")]) },
    // Only the editor's parser reads this one.
    Case { head: "a: \"1\"# note\n", part: "appN: v1\n", step: |n| in_first([set(&format!("app{n}"), "v2")]) },
    Case {
        head: "",
        part: "",
        step: |n| in_first([seed("helm.p")].into_iter().chain(parameter("helm.p", &format!("app{n}.tag")))),
    },
    Case {
        head: "kind: List\nitems:\n",
        part: "- name: appN\n  helm:\n    releaseName: x\n",
        step: |n| {
            let list = format!("items[{n}].helm.p");
            let push = Op::Push(path(&list), Value::text("new"));
            in_first([seed(&list), set(&format!("{list}[0].value"), "v2"), push])
        },
    },
    Case {
        head: "",
        part: "---\nname: appN\nhelm:\n  p:\n    - name: other\n",
        step: |n| parameter("helm.p", "image.tag").map(|op| (n, op)).into(),
    },
    Case {
        head: "",
        part: "---\nname: appN\nvalues: |\n  old: v1\n  image:\n    tag: v1\n",
        step: |n| {
            ["image.tag", "image.x"].map(|key| (n, Op::SetInText(path("values"), path(key), Value::text("v2")))).into()
        },
    },
    Case {
        head: "",
        part: "---\nmetadata:\n  name: appN\n  namespace: argocd\nvalues: \"old: v1\\ntag: v1\\n\"\n",
        step: |n| vec![(n, Op::SetInText(path("values"), path("tag"), Value::text("v2")))],
    },
    Case {
        head: "values: |\n",
        part: "  appN:\n    tag: v1\n",
        step: |n| in_first([Op::SetInText(path("values"), path(&format!("app{n}.tag")), Value::text("v2"))]),
    },
];

#[test]
fn five_hundred_edits_cost_a_few_parses() {
    let (text, steps) = COMMON_CASES[0].build(500);
    assert_eq!(cost(&text, &steps), (2, 500));
}

#[test]
fn common_edits_that_depend_on_each_other_cost_a_few_parses_too() {
    for (index, case) in COMMON_CASES.iter().enumerate() {
        let (text, steps) = case.build(40);
        let (parses, changed) = cost(&text, &steps);
        assert!(parses <= 4 && changed == 40, "case {index}: {parses} parses, {changed} steps");
        let (parses, _) = cost(&text, &[steps.concat()]);
        assert!(parses <= 4, "case {index}, as one step: {parses} parses");
        let (text, steps) = case.build(5);
        assert_eq!(batched(&Document::parse(text.as_str()).unwrap(), &steps), one_by_one(&text, &steps));
    }
}

#[test]
fn one_edit_costs_one_parse() {
    assert_eq!(cost("a: v1\n", &[in_first([set("a", "v2")])]), (1, 1));
}

#[test]
fn a_refused_step_is_found_by_halving_and_the_others_are_made() {
    let (text, mut steps) = COMMON_CASES[0].build(200);
    // What is wrong with this edit shows only when the file is read back.
    let text = text + "list: [a: 1]\n";
    steps.insert(123, in_first([set("app199.other", "v2"), set("list[0].b", "v2")]));
    let (parses, changed) = cost(&text, &steps);
    assert!(parses <= 25 && changed == 200, "{parses} parses, {changed} steps");
    let results = apply_all(&Document::parse(text).unwrap(), &steps, |_, after| after.contains("other"));
    assert_eq!(results[123], Err(Error::Unsafe(path("list[0].b"))));
    assert_eq!(results[200], Ok(Some(false)));
}

#[test]
fn a_step_that_repeats_another_changes_nothing() {
    let file = Document::parse("a: &a\n  tag: v1\nb: *a\n").unwrap();
    let steps = ["a.tag", "a.tag", "b.tag", "b.new", "a.new"].map(|key| in_first([set(key, "v2")]));
    let results = apply_all(&file, &steps, |_, _| ());
    assert_eq!(results, [Ok(Some(())), Ok(None), Ok(None), Ok(Some(())), Ok(None)]);
}

#[test]
fn additions_cannot_expand_aliases_past_the_limit() {
    let text = (1..15).fold("a0: &a0 [x]\n".to_owned(), |text, n| format!("{text}a{n}: &a{n} [*a{0}, *a{0}]\n", n - 1));
    let long = Value::List(vec![Value::text("x"); 10_000]);
    let steps = [in_first([Op::Push(path("a0"), long)]), in_first([set("a14", "v2")])];
    assert_eq!(batched(&Document::parse(text.as_str()).unwrap(), &steps), one_by_one(&text, &steps));
}

#[test]
fn nodes_without_bytes_and_line_ends_that_vanish_are_no_exception() {
    let item = |key: &str| Op::Set(KeyPath::default().index(0).key(key), Value::text("v1"));
    for (text, ops) in [
        ("- ? ", [Op::Push(KeyPath::default(), Value::text("v1")), item("a")]),
        ("a: |\n", [set("b", "v1"), set("a.a", "v1")]),
        ("a: >-\n  v1\n", [set("a", ""), set("a.a", "v1")]),
        ("c: v1\nb:\n- \n", [set("a.a", "v1"), set("b", "v1")]),
        ("a: x\r\n  z", [set("a", "v1"), set("b.b", "v1")]),
    ] {
        let steps = ops.map(|op| in_first([op]));
        assert_eq!(batched(&Document::parse(text).unwrap(), &steps), one_by_one(text, &steps), "{text:?}");
    }
}

/// What may follow a key. `^` stands for the key's indentation.
const VALUES: &[&str] = &[
    " v1",
    " v1",
    " v1 # v1",
    " 1.0",
    " 'v1'",
    " \"v1\"# c",
    "",
    "",
    " ~",
    " # c",
    " &n",
    " &n v1",
    " *n",
    " *m",
    " !!str 1",
    " !!float 1",
    " {}",
    " []",
    " {a: v1}",
    " {a:}",
    " {a, b: ~}",
    " &m {a: v1, b: [x]}",
    " [x,\n^  z ]",
    " [a: 1]",
    " {\"a\":null}",
    " \"\"",
    "\n^- x",
    "\n^  - name: x\n^    a: v1",
    "\n^- name: x\n^-",
    "\n^    # deep",
    " v1\n^   # deep",
    " v1\n",
    " v1\n\t",
    " v1\n^  v1",
    " |\n^  b: v1\n^  a: v1",
    " |-\n^  a:\n^    b: v1",
    " |+\n^  a: v1\n",
    " |",
    " >-\n^  v1",
    " >\n^  a: v1\n\n^  b: v1",
    " \"b: v1\\na: v1\\n\"",
    " 'a: v1\n\n^  b: v1'",
    " |\n^  a: v1\n^     ",
    " |2\n^    a:",
];

fn mapping(depth: u32) -> BoxedStrategy<String> {
    let single = select(VALUES).prop_map(str::to_owned);
    let value = if depth == 0 {
        single.boxed()
    } else {
        let nested = (select(&["", "", " &m"][..]), select(&["^  ", "^    "][..]), mapping(depth - 1))
            .prop_map(|(anchor, indent, lines)| format!("{anchor}\n{}", lines.replace('^', indent)));
        prop_oneof![3 => single, 2 => nested].boxed()
    };
    let entry = prop_oneof![
        20 => (select(&["a", "b", "c"][..]), value).prop_map(|(key, value)| format!("^{key}:{value}")),
        1 => Just("^<<: *m".to_owned()),
    ];
    vec(entry, 1..4).prop_map(|entries| entries.join("\n")).boxed()
}

fn file() -> impl Strategy<Value = String> {
    let head = select(&["", "---\n", "m: &m\n  a: &n v1\n", "m: &m\n  a: &n v1\n", "\u{feff}l:\n- &m {b: &n }\n"][..]);
    let tail = select(&["\n", "\n", "", "\n---\n", "\n---\na: v1\n"][..]);
    (head, mapping(2), tail, select(&["\n", "\n", "\r\n"][..])).prop_map(|(head, lines, tail, line_end)| {
        format!("{head}{}{tail}", lines.replace('^', "")).replace('\n', line_end)
    })
}

fn pieces() -> impl Strategy<Value = String> {
    const PIECES: &[&str] = &[
        "a:", "b:", "a: ", "b: ", "\n", "\n", "\r\n", "\r", "  ", "  ", "\t", "- ", "? ", ": ", "x", "é", "1", "~",
        "{", "}", "[", "]", ",", "&n ", "*n", "<<: ", "|", ">+", "'", "\"", " #", "#", "!!str ", "---", "...",
        "\u{feff}",
    ];
    vec(select(PIECES), 0..12).prop_map(|pieces| pieces.concat())
}

/// The random numbers from which an operation is made, once the text that it meets is known.
type Draw = [u16; 6];

fn pick<T: Clone>(choices: &[T], number: u16) -> T {
    choices[usize::from(number) % choices.len()].clone()
}

/// An operation at or near some value of `file`, so that most are not refused.
fn op(file: &Document, [document, kind, scalar, up, below, value]: Draw) -> (usize, Op) {
    let document = usize::from(document % 20 == 0);
    let mut paths = vec![vec![Step::Key("a".into())]];
    if let Some(root) = file.root(document) {
        root.walk(&mut |path, _| paths.push(path.to_vec()));
    }
    let steps = pick(&paths, scalar);
    let at = KeyPath::from(&steps[..]);
    let above = KeyPath::from(&steps[..steps.len().saturating_sub(pick(&[0, 1, 1, 2], up))]);
    let key = path(pick(&["a", "b", "d", "e", "a.b", "d.a"], below));
    let value = match pick(&["v1", "v2", "v3", "2.0", "it's", "", "a: v3\n", "true"], value) {
        "true" => Value::bool(true),
        text => Value::text(text),
    };
    let op = match kind % 10 {
        0 | 1 => Op::Set(at, value),
        2..=4 => Op::Set(above.then(key.steps()), value),
        5 => Op::Push(above, value),
        6 => Op::SetField {
            list: above,
            name: pick(&["x", "z"], below).into(),
            field: pick(&["a", "b", "c"], below),
            value,
        },
        7 => Op::Seed(above.key("f"), Value::List(vec![Value::map([("name", Value::text("x")), ("a", value)])]).into()),
        _ => Op::SetInText(at, key, value),
    };
    (document, op)
}

fn steps(text: &str, draws: &[Vec<Draw>]) -> Vec<EditStep> {
    let mut file = Document::parse(text).unwrap();
    let mut next_op = |draw: &Draw| {
        let (document, op) = op(&file, *draw);
        if let Ok(Some(after)) = apply(&file, document, &op) {
            file = after;
        }
        (document, op)
    };
    draws.iter().map(|step| step.iter().map(&mut next_op).collect()).collect()
}

fn draws() -> impl Strategy<Value = Vec<Vec<Draw>>> {
    let step = prop_oneof![3 => vec(any::<Draw>(), 1), 1 => vec(any::<Draw>(), 0..4)];
    vec(step, 1..7)
}

proptest! {
    #![proptest_config(crate::seeded(500))]

    #[test]
    fn a_batch_gives_what_single_edits_give(text in prop_oneof![2 => file(), 1 => pieces()], draws in draws()) {
        let Ok(file) = Document::parse(text.as_str()) else { return Ok(()) };
        let steps = steps(&text, &draws);
        prop_assert_eq!(batched(&file, &steps), one_by_one(&text, &steps), "{:?}", steps);
    }
}
