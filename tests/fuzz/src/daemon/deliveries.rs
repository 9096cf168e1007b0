//! An input is a webhook's query, a line with one header, and its body.

use std::collections::HashMap;

use http::{HeaderMap, HeaderName, HeaderValue};

use super::listen::Address;
use super::webhook::{Delivery, Kind, Options, Pushes};

/// All of an object's annotations may take this much.
const ANNOTATION_BYTES: usize = 256 << 10;

pub fn check(input: &str) {
    let [query, header, body] = crate::fields(input);
    let header = header.split_once(": ");
    let header =
        header.and_then(|(name, value)| Some((name.parse::<HeaderName>().ok()?, HeaderValue::from_str(value).ok()?)));
    let delivery = Delivery { query, headers: &HeaderMap::from_iter(header), body: body.as_bytes() };
    let accept = |secrets: HashMap<_, _>, require_secret| {
        Options { address: Address, tls: false, secrets, require_secret, require_kind: false, per_hour: 0 }
            .accept(&delivery)
    };

    if let Ok(pushes) = accept(HashMap::new(), false) {
        // A standby passes them on as text.
        let text = pushes.to_text();
        assert_eq!(Pushes::from_text(&text), pushes);
        assert!(text.len() < ANNOTATION_BYTES && text.bytes().all(|byte| matches!(byte, b' '..=b'~')), "{text:?}");
    }
    // It is longer than any input, so none can know it.
    let secret = "s".repeat(input.len() + 1);
    for kind in [Kind::Ghcr, Kind::Harbor, Kind::Quay, Kind::Acr, Kind::Cloudevents, Kind::Distribution] {
        assert!(accept(HashMap::from([(kind, secret.as_str().into())]), true).is_err(), "{kind:?} needs no secret");
    }
}
