//! JSON as Go writes it, for those who compare or hash its bytes.

/// In JSON these characters stand only inside strings.
pub fn escape_like_go(json: &str) -> String {
    let mut escaped = json.to_owned();
    for character in ['&', '<', '>', '\u{2028}', '\u{2029}'] {
        escaped = escaped.replace(character, &format!("\\u{:04x}", u32::from(character)));
    }
    escaped
}
