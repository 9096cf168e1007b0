use super::*;

fn path(text: &str) -> KeyPath {
    text.parse().unwrap()
}

fn edited(text: &str, op: &Op) -> Result<String, Error> {
    let file = Document::parse(text)?;
    Ok(apply(&file, 0, op)?.unwrap_or(file).text().to_owned())
}

/// In `case`, each «old→new» marks the only bytes that may change. It must hold with any line end, and after a byte order mark.
#[track_caller]
fn check(case: &str, op: &Op) {
    let side = |index: usize| -> String {
        let mut pieces = case.split('«');
        let head = pieces.next().unwrap().to_owned();
        pieces.fold(head, |text, piece| {
            let (change, tail) = piece.split_once('»').unwrap();
            text + change.split('→').nth(index).unwrap() + tail
        })
    };
    let (before, after) = (side(0), side(1));
    assert_eq!(edited(&before, op).as_deref(), Ok(after.as_str()));
    assert_eq!(edited(&after, op).as_deref(), Ok(after.as_str()), "applied twice");
    if before.contains('\n') {
        let windows = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
        assert_eq!(edited(&windows(&before), op), Ok(windows(&after)));
    }
}

fn set(key: &str, value: &str) -> Op {
    Op::Set(path(key), Value::text(value))
}

#[test]
fn a_value_is_replaced_in_its_own_style() {
    for case in [
        "a:\n  b: «old→v2»   # note\n",
        "a:\n  b: \"«old→v2»\"# touching\nc: 'x'# too\n",
        "# ü 大\na: {x: é, b: '«old→v2»'}\n",
        "a:\n  b:\n\n    «old→v2»\n",
        "a:\n  b: !!str &n «1→v2»\nc: *n\n",
        "a:\n  b: >-\n    «old→v2»\nc: 1\n",
        "a:\n  b:«→ v2»\n",
        "a:\n  b: &n«→ v2» # note\n",
        "a:\n  b: «null→v2»\n",
        "a: {b:«→ v2», c: 1}\n",
        "{\"a\": {\"b\": «null→\"v2\"»}}",
        "a:\n  b: 1\na:\n  b: «old→v2»\n",
        "m: &m\n  b: «old→v2»\na: *m\n",
        "list: [\n  x,\n]\na:\n  b:\t«old→v2»\n",
        "%YAML 1.1\n---\na:\n  b: «old→v2»\n---\na:\n  b: old\n",
    ] {
        check(case, &set("a.b", "v2"));
    }
}

#[test]
fn a_missing_key_goes_at_the_end_of_its_parent() {
    for case in [
        "a:\n    x: 1\n«→    b: v2\n»\n# next\nc: 1\n",
        "a:\n  x:\n    y: 1\n    # about y\n«→  b: v2\n»  # trailing\n",
        "a:\n  x:\n  - 1\n  -\n«→  b: v2\n»",
        "a:\n  x:\n«→  b: v2\n»c: 1\n",
        "a:\n  x: |\n    text\n«→  b: v2\n»\nc: 1\n",
        "a:\n  x: |+\n    text\n\n«→  b: v2\n»c: 1\n",
        "a:\n  x: [1,\n    2] # note\n«→  b: v2\n»",
        "a:\n  x: 1«→\n  b: v2»",
        "c:\n   x: 1\n«→a:\n   b: v2\n»",
        "a:   # note\n«→  b: v2\n»c: 1\n",
        "a:« ~→» # note\n«→  b: v2\n»",
        "a: {«→b: v2»}\n",
        "a: {x: 1«→, b: v2»}\n",
        "{\n  \"c\": 1«→,\n  \"a\": {\"b\": \"v2\"}»\n}\n",
        "«→a:\n  b: v2\n»",
        "# note\n«→a:\n  b: v2\n»",
        "---\n«→a:\n  b: v2\n»",
        "m: &m {b: old}\na:\n  <<: *m\n«→  b: v2\n»",
        "m: &m\n  a: {x: 1.10, b: old}\n<<: *m\n«→a:\n  x: 1.10\n  b: v2\n»",
    ] {
        check(case, &set("a.b", "v2"));
    }
    check("l:\n  - x: 1\n«→    b: v2\n»  - x: 2\n", &set("l[0].b", "v2"));
    check("«→a.b: v2\n»", &set("a\\.b", "v2"));
}

#[test]
fn only_what_would_not_stay_a_string_is_quoted() {
    for text in ["1.10", "20250101", "0123", "1234e56", "no", "Y", "1_000", "0x1f", "0o7", "0b1", "null", "2024-01-15"]
    {
        check(&format!("a: «old→\"{text}\"»"), &set("a", text));
    }
    for text in ["1.2.3", "v1", "1e", "1-2", "2024-01-15-abc", "nope", "infinity", "host:5000/a:1@sha256:ab"] {
        check(&format!("a: «old→{text}»"), &set("a", text));
    }
    check("a: «1.10→\"1.10\"»", &set("a", "1.10"));
}

#[test]
fn lists_grow_in_the_files_own_indentation() {
    let field = Op::SetField { list: path("h.p"), name: "n".into(), field: "value", value: Value::text("v2") };
    for case in [
        "h:\n  p:\n    - name: o\n«→    - name: \"n\"\n      value: v2\n»z: 1\n",
        "h:\n  p:\n  -\n    name: o\n«→  - name: \"n\"\n    value: v2\n»",
        "h:\n  p:\n  - name: \"n\"\n    value: «old→v2»\n",
        "r:\n  - x\n«→h:\n  p:\n    - name: \"n\"\n      value: v2\n»",
        "h:\n  p:\n«→  - name: \"n\"\n    value: v2\n»",
        "h:\n  p: [«→{name: \"n\", value: v2}»]\n",
    ] {
        check(case, &field);
    }
    check("l:\n- &a x\n- *a\n«→- z\n»", &Op::Push(path("l"), Value::text("z")));
    check("l: [x]\n", &Op::Seed(path("l"), Value::List(vec![Value::text("z")]).into()));
}

#[test]
fn yaml_inside_a_string_is_edited_in_place() {
    for case in [
        "v: |\n  # old\n  c: old\n  a:\n    b: «old→v2» # note\nz: 1\n",
        "v: |-\n    a:\n      x: 1\n«→      b: v2\n»    c: 1\n",
        "v: |\n\n  c: 1\n«→  a:\n    b: v2\n»\nz: 1\n",
        "v: |\n  a:\n    b:«→ v2»\n",
        "v: \"c: old\\na:\\n  b: «old→v2»\\n\"\n",
        "v: 'a: {b: «old→v2»}\n\n  '\n",
    ] {
        check(case, &Op::SetInText(path("v"), path("a.b"), Value::text("v2")));
    }
}

#[test]
fn what_cannot_be_set_is_refused_with_the_reason() {
    for (text, key, wanted) in [
        ("a:\n  b:\n    c: 1\n", "a.b", "`a.b` at line 3 is a mapping"),
        ("a: text\n", "a.b", "not a mapping"),
        ("a: []\n", "a[0].b", "no item 0"),
        ("c: 1\n", "a[0].b", "there is no list `a`"),
        ("- 1\n", "a", "the document at line 1 is a list"),
        ("m: &m {b: 1}\na:\n  b: 2\n  <<: *m\n", "a.b", "`<<` stands below `b`"),
        ("a: !!float 1.1\n", "a", "cannot be edited"),
        ("a: [unclosed\n", "a", "not valid YAML"),
        ("a: &a [*a]\n", "b", "contains itself"),
    ] {
        let error = edited(text, &set(key, "v2")).unwrap_err().to_string();
        assert!(error.contains(wanted), "{text:?}: {error}");
    }
}

#[test]
fn extreme_files_are_refused() {
    let doubling =
        (1..60).fold("a0: &a0 [x, x]\n".to_owned(), |text, n| format!("{text}a{n}: &a{n} [*a{0}, *a{0}]\n", n - 1));
    let chained = (1..200).fold("a0: &a0 [x]\n".to_owned(), |text, n| format!("{text}a{n}: &a{n} [*a{}]\n", n - 1));
    for text in [doubling, chained, format!("a: {}{}", "[".repeat(200), "]".repeat(200)), " ".repeat(MAX_BYTES + 1)] {
        assert!(matches!(Document::parse(text), Err(Error::Limit(_))));
    }
    assert_eq!(Document::from_bytes(b"\xff\xfea\0".to_vec()).unwrap_err(), Error::Encoding);
}

#[test]
fn the_check_rejects_any_other_change() {
    let before = Document::parse("a: 1\nb: &b x\nc: &c x\nd: *b\n").unwrap();
    let expected = verify::ExpectedChange::Replace(before.root(0).unwrap().get("a").unwrap().id, Value::text("v2"));
    let passes = |text: &str| {
        verify::verify(&before, &Document::parse(text).unwrap(), &expected, 0, &path("a"), &Value::text("v2"))
    };
    assert!(passes("a: v2\nb: &b x\nc: &c x\nd: *b\n"));
    for wrong in [
        "a: v3\nb: &b x\nc: &c x\nd: *b\n",
        "a: v2\nb: &b y\nc: &c x\nd: *b\n",
        "a: v2\nb: &b x\nc: &c x\nd: *c\n",
        "a: v2\nb: &b x\nc: &c x\nd: *b\ne: 1\n",
    ] {
        assert!(!passes(wrong), "{wrong}");
    }
}

#[test]
fn key_paths_follow_helms_grammar() {
    for text in ["a", "a.b[2][0].c", "labels.example\\.com/tag"] {
        assert_eq!(path(text).to_string(), text);
    }
    assert_eq!(path("a\\.b.c").steps(), KeyPath::of(["a.b", "c"]).steps());
    assert!(
        ["", "a..b", "a.", "a[x]", "a[\"b\"]", "a[1]b", "a=b", "a\\"]
            .iter()
            .all(|text| text.parse::<KeyPath>().is_err())
    );
}

#[test]
fn a_no_break_space_is_named() {
    let error = Document::parse("a: 1\nb:\u{a0}2\nc: 3\n").err().unwrap();
    assert_eq!(error.to_string(), "it is not valid YAML: line 2: a no-break space follows the colon");
}

#[test]
fn a_key_is_added_to_a_file_whose_lines_end_in_a_bare_carriage_return() {
    let file = Document::parse("a:\r  - name: n\rb: 1\r").unwrap();
    let op = Op::SetField { list: KeyPath::of(["a"]), name: "n".into(), field: "value", value: Value::text("x") };
    assert_eq!(apply(&file, 0, &op).unwrap().unwrap().text(), "a:\r  - name: n\r    value: x\rb: 1\r");
}

#[test]
fn limits_count_bytes_and_documents_too() {
    let aliases = format!("a: &a {}\nb: [{}]\n", "x".repeat(1 << 20), ["*a"; 33].join(", "));
    let keys = (0..10).map(|depth| format!("{}{}:\n", " ".repeat(depth), "k".repeat(900))).collect::<Vec<_>>();
    for (text, words) in [
        (aliases, "32 MiB"),
        (keys.concat(), "8 KiB"),
        ("---\n".repeat(50_001), "50000 documents"),
        ("-\n".repeat(3_000_000), "3000000 nodes"),
    ] {
        assert!(matches!(Document::parse(text), Err(Error::Limit(why)) if why.contains(words)), "{words}");
    }
    let list = Document::parse("-\n".repeat(500_000)).unwrap();
    assert!(matches!(list.root(0).unwrap().try_to_json(), Err(Error::Limit(_))));
}

#[test]
fn what_helm_would_read_as_something_else_is_quoted_or_escaped() {
    check("tag: «a→\"0b-1\"»\n", &set("tag", "0b-1"));
    for (character, escape) in [('\u{85}', "0085"), ('\u{2028}', "2028"), ('\u{2029}', "2029"), ('\u{feff}', "feff")] {
        check(&format!("a: «'x'→\"x \\u{escape} y\"»\n"), &set("a", &format!("x {character} y")));
        let key = Op::Set(KeyPath::of([&*format!("b{character}c")]), Value::text("y"));
        check(&format!("a: x\n«→\"b\\u{escape}c\": \"y\"\n»"), &key);
    }
}

#[test]
fn a_file_in_which_helm_sees_other_lines_is_refused() {
    for text in ["a: 1 # note\u{2028}tag: 2\n", "a: x\u{85}b: y\n"] {
        assert!(matches!(Document::parse(text), Err(Error::Syntax { line: 1, .. })), "{text}");
    }
    check("a: 'x\u{2028}y' # note\u{2029}\ntag: «a→b»\n", &set("tag", "b"));
}

#[test]
fn a_large_mapping_is_searched_as_a_small_one_is() {
    let filler = (0..70).map(|number| format!("k{number}: {number}\n")).collect::<Vec<_>>().concat();
    check(&format!("tag: a\n{filler}tag: «b→c»\n"), &set("tag", "c"));
    check(&format!("{filler}«→k: c\n»"), &set("k", "c"));
    let merged = Document::parse(format!("<<: {{tag: a}}\n{filler}")).unwrap();
    assert_eq!(merged.root(0).unwrap().get("tag").unwrap().text(), Some("a"));
}
