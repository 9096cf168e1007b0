//! The frame of every page.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use maud::{DOCTYPE, Markup, PreEscaped, html};
use sha2::{Digest, Sha256};

pub(super) const STYLE: &str = include_str!("style.css");
const ICON: &str = "data:image/svg+xml,%3Csvg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 24 24'%3E%3Cpath fill='%232f6fde' d='M3 3h9l10 10-9 9L3 12z'/%3E%3C/svg%3E";
const TABS: [(&str, &str); 3] = [("/", "Overview"), ("/outdated", "Outdated"), ("/promotions", "Promotions")];

#[derive(Default)]
pub(super) struct Frame<'a> {
    pub title: &'a str,
    /// The path of the tab that it is under.
    pub tab: &'a str,
    /// The browser loads it again soon, since something is under way.
    pub reloads: bool,
}

fn head(title: &str) -> Markup {
    html! {
        meta charset="utf-8";
        meta name="viewport" content="width=device-width, initial-scale=1";
        meta name="color-scheme" content="light dark";
        title { (title) " · tagwright" }
    }
}

fn brand() -> Markup {
    html! {
        svg viewBox="0 0 24 24" width="20" height="20" aria-hidden="true" {
            path fill="currentColor" fill-rule="evenodd" d="M3 3h9l10 10-9 9L3 12zM8 6a2 2 0 1 0 0 4 2 2 0 0 0 0-4z" {}
        }
        "tagwright"
    }
}

impl Frame<'_> {
    pub(super) fn around(&self, content: &Markup) -> Markup {
        html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    (head(self.title))
                    @if self.reloads { meta http-equiv="refresh" content="3"; }
                    link rel="icon" href=(ICON);
                    link rel="stylesheet" href="/style.css";
                }
                body {
                    a.skip href="#content" { "Skip to the content" }
                    header.top { div {
                        a.brand href="/" { (brand()) }
                        nav aria-label="Pages" {
                            @for (path, name) in TABS {
                                a href=(path) aria-current=[(path == self.tab).then_some("page")] { (name) }
                            }
                        }
                    } }
                    main #content tabindex="-1" { (content) }
                    footer {
                        "tagwright " (env!("CARGO_PKG_VERSION")) " · This page only reads. · "
                        a href="/api/report" { "The report as JSON" }
                    }
                }
            }
        }
    }
}

/// A file that needs nothing else.
pub(super) fn file(title: &str, content: &Markup) -> Markup {
    let policy = format!("default-src 'none'; style-src 'sha256-{}'", BASE64_STANDARD.encode(Sha256::digest(STYLE)));
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                (head(title))
                meta http-equiv="Content-Security-Policy" content=(policy);
                style { (PreEscaped(STYLE)) }
            }
            body {
                header.top { div { span.brand { (brand()) } } }
                main { (content) }
            }
        }
    }
}
