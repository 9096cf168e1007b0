//! Go templates, as users have written them for the incumbent.

use std::fmt;

use gtmpl_ng::{Context, Limits, Value};

const MAX_BYTES: usize = 16 << 10;
/// The library recurses on parentheses, blocks and calls, and overflowing its stack would end the process.
/// With these limits it fits this one, of which only what is used takes memory.
const STACK: usize = 256 << 20;
const MAX_PARENTHESES: usize = 64;
const MAX_BLOCKS: usize = 64;
const MAX_OUTPUT: usize = 256 << 10;

pub struct GoTemplate {
    text: String,
    parsed: gtmpl_ng::Template,
}

/// A struct: unlike in a map, a field that it lacks is an error.
pub fn fields<const N: usize>(fields: [(&str, Value); N]) -> Value {
    Value::Object(fields.into_iter().map(|(name, value)| (name.to_owned(), value)).collect())
}

impl GoTemplate {
    pub fn parse(text: &str) -> Result<Self, String> {
        let actions = || text.split("{{").skip(1);
        let blocks = actions().filter(|action| {
            ["if", "range", "with", "block", "define", "else"]
                .iter()
                .any(|word| action.trim_start_matches(|c: char| c == '-' || c.is_whitespace()).starts_with(word))
        });
        if text.len() > MAX_BYTES
            || blocks.count() > MAX_BLOCKS
            || actions().map(|action| action.matches('(').count()).sum::<usize>() > MAX_PARENTHESES
        {
            return Err(format!(
                "it is past the limit of {} KiB, {MAX_BLOCKS} blocks or {MAX_PARENTHESES} parentheses",
                MAX_BYTES >> 10
            ));
        }
        let limits = Limits::DEFAULT
            .with_output_bytes(MAX_OUTPUT)
            .with_function_output(MAX_OUTPUT)
            .with_total_iterations(100_000);
        let mut parsed = gtmpl_ng::Template::with_limits(limits);
        stacker::grow(STACK, || parsed.parse(text)).map_err(|error| error.to_string())?;
        Ok(Self { text: text.to_owned(), parsed })
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn render(&self, data: Value) -> Result<String, String> {
        // Go prints nothing for a label that is absent.
        stacker::grow(STACK, || self.parsed.render(&Context::from(data)))
            .map(|text| text.replace("<no value>", "").replace('\0', ""))
            .map_err(|error| error.to_string())
    }
}

impl fmt::Debug for GoTemplate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.text.fmt(f)
    }
}

#[cfg(test)]
#[test]
fn extreme_templates_end_in_an_error_and_not_in_a_crash() {
    let render = |text: &str| GoTemplate::parse(text)?.render(Value::Nil);
    let nested = |depth: usize| format!("{{{{ {}1{} }}}}", "(".repeat(depth), ")".repeat(depth));
    let (call, ends) = (r#"{{ template "a" }}"#, "{{end}}".repeat(MAX_BLOCKS));
    let endless = format!(r#"{{{{ define "a" }}}}{}{call}{ends}{call}"#, "{{if 1}}".repeat(MAX_BLOCKS - 1));
    for text in [&nested(5000), &"{{if 1}}".repeat(1000), &endless, "{{ range 1000000000 }}x{{ end }}"] {
        assert!(render(text).is_err(), "{text:.40}");
    }
    let deepest = format!("{}{}{ends}", "{{if 1}}".repeat(MAX_BLOCKS), nested(MAX_PARENTHESES));
    assert_eq!(render(&deepest).unwrap(), "1");
}
