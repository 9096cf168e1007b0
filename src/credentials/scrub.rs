//! Some hosts repeat a request's credentials in the words of an error.

use http::HeaderValue;

use super::login::Login;

const HIDDEN: &str = "[hidden]";
/// A word that shares this many bytes with a secret may be a piece of it, cut short or partly escaped.
const MIN_SHARED_BYTES: usize = 12;

/// `words`, without what this `Authorization` value holds.
pub fn scrub(words: String, authorization: &HeaderValue) -> String {
    let token = authorization.to_str().ok().and_then(|text| text.rsplit(' ').next());
    let password = Login::secret_in(authorization);
    password.as_deref().into_iter().chain(token).filter(|secret| secret.len() > 3).fold(words, |words, secret| {
        let is_shared = |piece: &[u8]| std::str::from_utf8(piece).is_ok_and(|piece| secret.contains(piece));
        let words = words.replace(secret, HIDDEN);
        let words = words
            .split(' ')
            .map(|word| if word.as_bytes().windows(MIN_SHARED_BYTES).any(is_shared) { HIDDEN } else { word });
        words.collect::<Vec<_>>().join(" ")
    })
}

#[cfg(test)]
#[test]
fn a_secret_is_hidden_whole_encoded_or_cut_short() {
    let header = Login::new("bot", "a long-planted-password").basic();
    let words = format!("bot:a long-planted-password in {} or \"long-planted-pa is bad", header.to_str().unwrap());
    assert_eq!(scrub(words, &header), "bot:[hidden] in Basic [hidden] or [hidden] is bad");
}
