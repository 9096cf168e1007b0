//! Which webhooks are accepted.

use std::collections::HashMap;

use secrecy::{ExposeSecret, SecretString};

use super::payload::{Delivery, Kind};
use super::pushes::Pushes;
use crate::daemon::listen::Address;

pub struct Options {
    pub address: Address,
    pub tls: bool,
    pub secrets: HashMap<Kind, SecretString>,
    /// Kinds without a secret are turned off.
    pub require_secret: bool,
    /// Otherwise a request that names no kind is tried as each.
    pub require_kind: bool,
    /// Cycles an hour; 0 is no limit.
    pub per_hour: u32,
}

impl Options {
    pub(in crate::daemon) fn accept(&self, delivery: &Delivery<'_>) -> Result<Pushes, String> {
        let read = |kind: Kind| match self.secrets.get(&kind) {
            None if self.require_secret => Err("no secret is configured for this type".to_owned()),
            Some(secret) if !kind.is_authentic(delivery, secret.expose_secret()) => {
                Err("the secret or signature is wrong".to_owned())
            }
            _ => kind.read(delivery).map_err(str::to_owned),
        };
        let unknown = || {
            let names: Vec<_> = Kind::ALL.iter().map(|kind| kind.names()[0]).collect();
            format!("add `?type=` with one of {}", names.join(", "))
        };
        if let Some(name) = delivery.parameter("type").or_else(|| delivery.header("x-registry-type").map(str::to_owned))
        {
            read(Kind::named(&name).ok_or_else(unknown)?)
        } else {
            // Were the open kinds tried beside guarded ones, leaving out the type would be a way around the secret.
            let kinds = Kind::ALL
                .iter()
                .filter(|kind| !self.require_kind && (self.secrets.is_empty() || self.secrets.contains_key(kind)));
            kinds.copied().find_map(|kind| read(kind).ok()).ok_or_else(unknown)
        }
    }
}
