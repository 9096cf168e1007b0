//! An expression of Go's `regexp`, rewritten so that it means the same to the `regex` crate.
//!
//! The two differ in more than what they refuse: to Go, `\w` and `\b` are ASCII, `\<` and `a{,2}` are plain text, and
//! `[`, `&&` and `--` are members of a class.

const NO_CHARACTER: &str = "[a&&b]";

const POSIX_CLASSES: [&str; 14] = [
    "alnum", "alpha", "ascii", "blank", "cntrl", "digit", "graph", "lower", "print", "punct", "space", "upper", "word",
    "xdigit",
];

/// The characters of the texts that are to be matched.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Alphabet {
    /// Classes lose all else, and so compile to little: `\pL{1,128}` would take megabytes.
    Ascii,
    Unicode,
}

pub(super) struct Translation {
    /// Its groups have no names, since Go lets a name repeat, or start with a digit.
    pub expression: String,
    /// Each name, and the number of its group.
    pub names: Vec<(String, usize)>,
}

#[derive(Clone, Copy, Default)]
struct Flags {
    any_case: bool,
    multi_line: bool,
    dot_takes_newline: bool,
    lazy: bool,
}

/// What a repetition would apply to.
#[derive(Clone, Copy)]
struct Operand {
    /// In the output.
    start: usize,
    is_repeated: bool,
}

struct Translator<'a> {
    rest: &'a str,
    alphabet: Alphabet,
    out: String,
    flags: Flags,
    operand: Option<Operand>,
    /// For each open group, where it starts in the output, and the flags outside it.
    open: Vec<(usize, Flags)>,
    groups: usize,
    names: Vec<(String, usize)>,
}

/// Fails with what Go has against it. Limits, and the names of Unicode classes, are left to the crate.
pub(super) fn translate(text: &str, alphabet: Alphabet) -> Result<Translation, String> {
    let mut translator = Translator {
        rest: text,
        alphabet,
        out: String::new(),
        flags: Flags::default(),
        operand: None,
        open: Vec::new(),
        groups: 0,
        names: Vec::new(),
    };
    while let Some(character) = translator.next() {
        translator.step(character)?;
    }
    if !translator.open.is_empty() {
        return Err("unclosed group".into());
    }
    Ok(Translation { expression: translator.out, names: translator.names })
}

/// The characters from `low` to `high`, as part of a class. Go allows surrogates, which no text holds.
fn range(low: u32, high: u32) -> String {
    let low = if char::from_u32(low).is_some() { low } else { 0xE000 };
    let high = if char::from_u32(high).is_some() { high } else { 0xD7FF };
    if low <= high { format!(r"\x{{{low:X}}}-\x{{{high:X}}}") } else { NO_CHARACTER.into() }
}

/// The digits that start `text` and what follows them, if Go reads them as a count.
fn count(text: &str) -> Option<(&str, &str)> {
    let (digits, rest) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
    (digits == "0" || !(digits.is_empty() || digits.starts_with('0'))).then_some((digits, rest))
}

impl<'a> Translator<'a> {
    fn next(&mut self) -> Option<char> {
        let mut characters = self.rest.chars();
        let next = characters.next()?;
        self.rest = characters.as_str();
        Some(next)
    }

    fn skip(&mut self, prefix: &str) -> bool {
        let Some(rest) = self.rest.strip_prefix(prefix) else { return false };
        self.rest = rest;
        true
    }

    /// The text before `end`. Both are skipped.
    fn until(&mut self, end: &str) -> Option<&'a str> {
        let (before, rest) = self.rest.split_once(end)?;
        self.rest = rest;
        Some(before)
    }

    fn step(&mut self, character: char) -> Result<(), String> {
        match character {
            '(' => self.open_group()?,
            ')' => {
                let (start, flags) = self.open.pop().ok_or("unopened group")?;
                self.out.push(')');
                self.flags = flags;
                self.operand = Some(Operand { start, is_repeated: false });
            }
            '|' => {
                self.out.push('|');
                self.operand = None;
            }
            '^' => self.push(if self.flags.multi_line { "(?m:^)" } else { "^" }),
            '$' => self.push(if self.flags.multi_line { "(?m:$)" } else { "$" }),
            '.' => self.push_class(if self.flags.dot_takes_newline { r"[\x00-\x{10FFFF}]" } else { r"[^\n]" }, false),
            '[' => {
                let class = self.class()?;
                self.push_class(&class, self.flags.any_case);
            }
            '*' | '+' | '?' => self.repeat(&character.to_string())?,
            '{' => match self.counts() {
                Some(counts) => self.repeat(&format!("{{{counts}"))?,
                None => self.push_literal('{'.into()),
            },
            '\\' => self.escape()?,
            other => self.push_literal(other.into()),
        }
        Ok(())
    }

    fn push(&mut self, operand: &str) {
        self.operand = Some(Operand { start: self.out.len(), is_repeated: false });
        self.out.push_str(operand);
    }

    fn push_in_case(&mut self, operand: &str, any_case: bool) {
        if any_case { self.push(&format!("(?i:{operand})")) } else { self.push(operand) }
    }

    fn push_literal(&mut self, code: u32) {
        let literal = match char::from_u32(code) {
            Some(character) => regex::escape(&character.to_string()),
            None => NO_CHARACTER.into(),
        };
        self.push_in_case(&literal, self.flags.any_case);
    }

    fn push_class(&mut self, class: &str, any_case: bool) {
        match self.alphabet {
            Alphabet::Ascii => self.push_in_case(&format!("[{class}&&[:ascii:]]"), any_case),
            Alphabet::Unicode => self.push_in_case(class, any_case),
        }
    }

    /// After a `{`: such as `2}`, `2,}` or `2,5}`. Before anything else the brace is plain text.
    fn counts(&mut self) -> Option<&'a str> {
        let (_, mut rest) = count(self.rest)?;
        if let Some(upper) = rest.strip_prefix(',') {
            rest = count(upper).map_or(upper, |(_, rest)| rest);
        }
        let rest = rest.strip_prefix('}')?;
        let counts = self.rest.strip_suffix(rest)?;
        self.rest = rest;
        Some(counts)
    }

    fn repeat(&mut self, operator: &str) -> Result<(), String> {
        let Operand { start, is_repeated } = self.operand.ok_or_else(|| format!("`{operator}` repeats nothing"))?;
        if is_repeated {
            self.out.insert_str(start, "(?:");
            self.out.push(')');
        }
        self.out.push_str(operator);
        if self.skip("?") != self.flags.lazy {
            self.out.push('?');
        }
        self.operand = Some(Operand { start, is_repeated: true });
        Ok(())
    }

    /// After a `(`.
    fn open_group(&mut self) -> Result<(), String> {
        if ["?=", "?!", "?<=", "?<!"].iter().any(|prefix| self.rest.starts_with(prefix)) {
            return Err("Go has no look-ahead or look-behind".into());
        }
        let outside = self.flags;
        let mut opening = "(";
        if self.skip("?P<") || self.skip("?<") {
            let name = self.until(">").unwrap_or_default();
            if name.is_empty() || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_') {
                return Err("a group's name takes letters, digits and `_`, and ends with `>`".into());
            }
            self.names.push((name.to_owned(), self.groups + 1));
        } else if self.skip("?") {
            if self.set_flags()? == ')' {
                return Ok(());
            }
            opening = "(?:";
        }
        self.groups += usize::from(opening == "(");
        self.open.push((self.out.len(), outside));
        self.out.push_str(opening);
        self.operand = None;
        Ok(())
    }

    /// After a `(?`. Gives the `:` or the `)` that ends them.
    fn set_flags(&mut self) -> Result<char, String> {
        let mut on = true;
        loop {
            match self.next() {
                Some('i') => self.flags.any_case = on,
                Some('m') => self.flags.multi_line = on,
                Some('s') => self.flags.dot_takes_newline = on,
                Some('U') => self.flags.lazy = on,
                Some('-') if on && !self.rest.starts_with([':', ')']) => on = false,
                Some(end @ (':' | ')')) => return Ok(end),
                _ => return Err("`(?` takes the flags `i`, `m`, `s` and `U`, and then `:` or `)`".into()),
            }
        }
    }

    /// After a `\` outside a class.
    fn escape(&mut self) -> Result<(), String> {
        for (letter, assertion) in [("A", r"\A"), ("z", r"\z"), ("b", r"(?-u:\b)"), ("B", r"(?-u:\B)")] {
            if self.skip(letter) {
                self.push(assertion);
                return Ok(());
            }
        }
        if self.skip("Q") {
            let quoted = self.until(r"\E").unwrap_or_else(|| std::mem::take(&mut self.rest));
            for character in quoted.chars() {
                self.push_literal(character.into());
            }
        } else if let Some(class) = self.escaped_class()? {
            self.push_class(&class, self.flags.any_case);
        } else {
            let code = self.escaped_character()?;
            self.push_literal(code);
        }
        Ok(())
    }

    /// After a `\`: such as `d` or `p{Greek}`.
    fn escaped_class(&mut self) -> Result<Option<String>, String> {
        let Some(letter) = self.rest.chars().next().filter(|letter| "dDsSwWpP".contains(*letter)) else {
            return Ok(None);
        };
        self.next();
        let (members, is_negated) = match letter.to_ascii_lowercase() {
            'd' => ("0-9".to_owned(), false),
            's' => (r"\t\n\f\r ".to_owned(), false),
            'w' => ("0-9A-Za-z_".to_owned(), false),
            _ => self.unicode_class()?,
        };
        let sign = if is_negated == letter.is_ascii_uppercase() { "" } else { "^" };
        Ok(Some(format!("[{sign}{members}]")))
    }

    /// After a `\p`. With whether its name starts with `^`.
    fn unicode_class(&mut self) -> Result<(String, bool), String> {
        let name = match self.next() {
            Some('{') => self.until("}").ok_or(r"a `\p{` is not closed")?.to_owned(),
            letter => letter.into_iter().collect(),
        };
        let bare = name.strip_prefix('^').unwrap_or(&name).replace([' ', '_', '-'], "").to_ascii_lowercase();
        if bare.is_empty() || !bare.bytes().all(|byte| byte.is_ascii_alphabetic()) {
            return Err(format!("`{}` is no Unicode class", name.escape_debug()));
        }
        let members = match bare.as_str() {
            "cs" | "surrogate" => NO_CHARACTER.into(),
            // To the crate, this is also the name of a property.
            "lc" => r"\p{gc=LC}".into(),
            _ => format!(r"\p{{{bare}}}"),
        };
        Ok((members, name.starts_with('^')))
    }

    /// After a `\`.
    fn escaped_character(&mut self) -> Result<u32, String> {
        let letter = self.next().ok_or(r"a `\` ends it")?;
        let octal_digits = self.rest.bytes().take(2).take_while(|byte| matches!(byte, b'0'..=b'7')).count();
        let code = match letter {
            // One other digit alone would be a back-reference.
            '0'..='7' if letter == '0' || octal_digits > 0 => {
                let (digits, rest) = self.rest.split_at(octal_digits);
                self.rest = rest;
                u32::from_str_radix(&format!("{letter}{digits}"), 8).ok()
            }
            'x' => self.hexadecimal(),
            'a' => Some(0x07),
            't' => Some(0x09),
            'n' => Some(0x0A),
            'v' => Some(0x0B),
            'f' => Some(0x0C),
            'r' => Some(0x0D),
            _ if letter.is_ascii() && !letter.is_ascii_alphanumeric() => Some(letter.into()),
            _ => None,
        };
        code.ok_or_else(|| format!(r"`\{letter}` has no meaning there"))
    }

    /// After a `\x`: two digits, or any number in braces.
    fn hexadecimal(&mut self) -> Option<u32> {
        let digits = if self.skip("{") {
            self.until("}")?
        } else {
            let (digits, rest) = self.rest.split_at_checked(2)?;
            self.rest = rest;
            digits
        };
        let code = u32::from_str_radix(digits, 16).ok()?;
        (!digits.starts_with('+') && code <= char::MAX.into()).then_some(code)
    }

    /// After a `[`. A `]` that comes first is a member.
    fn class(&mut self) -> Result<String, String> {
        let sign = if self.skip("^") { "^" } else { "" };
        let mut members = String::new();
        while members.is_empty() || !self.skip("]") {
            members += &self.class_member()?;
        }
        Ok(format!("[{sign}{members}]"))
    }

    fn class_member(&mut self) -> Result<String, String> {
        let before = self.rest;
        if self.skip("[:")
            && let Some(name) = self.until(":]")
        {
            if !POSIX_CLASSES.contains(&name.strip_prefix('^').unwrap_or(name)) {
                return Err(format!("`[:{}:]` is no class", name.escape_debug()));
            }
            return Ok(format!("[:{name}:]"));
        }
        self.rest = before;
        if self.skip(r"\")
            && let Some(class) = self.escaped_class()?
        {
            return Ok(class);
        }
        self.rest = before;
        let low = self.class_character()?;
        let high = if !self.rest.starts_with("-]") && self.skip("-") { self.class_character()? } else { low };
        if high < low {
            return Err("a range in a class runs backwards".into());
        }
        Ok(range(low, high))
    }

    fn class_character(&mut self) -> Result<u32, String> {
        match self.next().ok_or("unclosed character class")? {
            '\\' => self.escaped_character(),
            other => Ok(other.into()),
        }
    }
}
