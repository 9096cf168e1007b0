//! The lines of an input are any `WWW-Authenticate` headers, and then the values of a well-formed one.

use http::header::WWW_AUTHENTICATE;
use http::{HeaderMap, HeaderValue};
use url::Url;

use super::auth::{Challenge, Token, named_scope};

pub fn check(input: &str) {
    let api = Url::parse("https://reg.example/v2/").unwrap();
    let any = headers(input.lines());
    if Challenge::read(&any, &api).is_some() {
        let lower = input.to_ascii_lowercase();
        assert!(lower.contains("bearer") || lower.contains("basic"), "a scheme was made up");
    }
    if let Some(scope) = named_scope(&any) {
        let mut actions =
            scope.entries().filter_map(|entry| entry.rsplit_once(':')).flat_map(|(_, all)| all.split(','));
        assert!(!actions.any(|action| action == "push" || action == "delete"), "{scope:?} asks to write");
    }
    Token::read(input.as_bytes());

    let [service, note, other_realm] = crate::fields(input);
    if !input.split('\n').all(|line| line.bytes().all(|byte| matches!(byte, b' '..=b'~'))) || other_realm.contains('\n')
    {
        return;
    }
    let bearer = format!(r#"Bearer error={}, service={},realm="/token""#, quoted(note), quoted(service));
    let basic = format!("Basic realm={}", quoted(other_realm));
    for lines in [vec![bearer.clone()], vec![format!("{basic}, {bearer}")], vec![basic.clone(), bearer]] {
        match Challenge::read(&headers(lines.iter().map(String::as_str)), &api) {
            Some(Challenge::Bearer { realm, service: read, .. }) => assert_eq!(
                (realm.as_str(), read.as_deref().map(str::trim)),
                ("https://reg.example/token", Some(service.trim())),
                "{lines:?}"
            ),
            other => panic!("{lines:?} is read as {other:?}"),
        }
    }
    assert_eq!(Challenge::read(&headers([basic.as_str()]), &api), Some(Challenge::Basic), "{basic}");
}

fn headers<'a>(lines: impl IntoIterator<Item = &'a str>) -> HeaderMap {
    lines.into_iter().filter_map(|line| Some((WWW_AUTHENTICATE, HeaderValue::from_str(line).ok()?))).collect()
}

/// HTTP's `quoted-string`.
fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', r"\\").replace('"', "\\\""))
}
