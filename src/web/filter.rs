//! The search, the filters and the page number, which are kept in the address.

use url::form_urlencoded;

use crate::model::{Code, Kind, Outcome, SubjectResult};

pub(super) const ROWS_PER_PAGE: usize = 100;
const MAX_SEARCH: usize = 200;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum State {
    NeedsPerson,
    Is(Outcome),
}

/// Whether nothing more happens until somebody acts. A pause or a hold is what somebody wanted.
pub(super) fn needs_person(result: &SubjectResult) -> bool {
    match result.outcome {
        Outcome::Failed => result.code != Code::Contended,
        Outcome::Pending => true,
        _ => matches!(
            result.code,
            Code::Rollback | Code::RolledBack | Code::NotLive | Code::BuildTimeTie | Code::UnknownAge | Code::Unsigned
        ),
    }
}

impl State {
    /// The most urgent is first.
    pub(super) const ALL: [Self; 7] = [
        Self::NeedsPerson,
        Self::Is(Outcome::Failed),
        Self::Is(Outcome::Pending),
        Self::Is(Outcome::Held),
        Self::Is(Outcome::Updated),
        Self::Is(Outcome::Skipped),
        Self::Is(Outcome::Current),
    ];

    /// As the address spells it.
    pub(super) fn name(self) -> String {
        match self {
            Self::NeedsPerson => "attention".to_owned(),
            Self::Is(outcome) => outcome.to_string(),
        }
    }

    pub(super) fn label(self) -> &'static str {
        match self {
            Self::NeedsPerson => "Needs a person",
            Self::Is(Outcome::Failed) => "Failed",
            Self::Is(Outcome::Pending) => "Pending",
            Self::Is(Outcome::Held) => "Held",
            Self::Is(Outcome::Updated) => "Updated",
            Self::Is(Outcome::Skipped) => "Skipped",
            Self::Is(Outcome::Current) => "Current",
        }
    }

    pub(super) fn has(self, result: &SubjectResult) -> bool {
        match self {
            Self::NeedsPerson => needs_person(result),
            Self::Is(outcome) => result.outcome == outcome,
        }
    }
}

#[derive(Clone, Default, PartialEq)]
pub(super) struct Filter {
    pub search: String,
    pub state: Option<State>,
    pub project: Option<String>,
    pub kind: Option<Kind>,
    /// What is up to date is listed too.
    pub all: bool,
    /// From 0.
    pub page: usize,
}

fn one_of<T: Copy>(what: &str, value: &str, known: &[T], name: impl Fn(T) -> String) -> Result<T, String> {
    known.iter().copied().find(|&item| name(item).eq_ignore_ascii_case(value)).ok_or_else(|| {
        format!(
            "There is no {what} “{value}”. Use one of: {}.",
            known.iter().map(|&item| name(item)).collect::<Vec<_>>().join(", ")
        )
    })
}

impl Filter {
    /// An error is a sentence for the visitor.
    pub(super) fn parse(query: &str) -> Result<Self, String> {
        let mut filter = Self::default();
        for (key, value) in form_urlencoded::parse(query.as_bytes()) {
            match (&*key, value.trim()) {
                (_, "") => {}
                (_, value) if value.len() > MAX_SEARCH => {
                    return Err(format!("A filter may have {MAX_SEARCH} characters. Use a shorter one."));
                }
                ("q", value) => value.clone_into(&mut filter.search),
                ("state", value) => filter.state = Some(one_of("state", value, &State::ALL, State::name)?),
                ("kind", value) => {
                    filter.kind = Some(one_of("kind", value, &[Kind::Image, Kind::Chart], |kind| kind.to_string())?)
                }
                ("project", value) => filter.project = Some(value.to_owned()),
                ("all", value) => {
                    filter.all = one_of("setting of “all” such as", value, &[true, false], |on| on.to_string())?
                }
                ("page", value) => {
                    let number = value.parse::<usize>().ok().and_then(|number| number.checked_sub(1));
                    filter.page =
                        number.ok_or_else(|| format!("There is no page “{value}”. Use a number from 1 on."))?;
                }
                _ => {}
            }
        }
        Ok(filter)
    }

    pub(super) fn narrows(&self) -> bool {
        *self != Self { page: self.page, all: self.all, ..Self::default() }
    }

    /// Whether each word of the search is in one of `texts`, in any case.
    pub(super) fn finds(&self, texts: &[&str]) -> bool {
        let has = |text: &str, word: &str| {
            text.as_bytes().windows(word.len()).any(|part| part.eq_ignore_ascii_case(word.as_bytes()))
        };
        let words = self.search.split_whitespace();
        words
            .flat_map(|word| word.split('/'))
            .filter(|word| !word.is_empty())
            .all(|word| texts.iter().any(|text| has(text, word)))
    }

    /// All but the state.
    pub(super) fn lets_through(&self, result: &SubjectResult, project: Option<&str>) -> bool {
        let [from, to] = [&result.from, &result.to].map(|version| version.tag.as_ref().map_or("", |tag| tag.as_str()));
        let [alias, name] = [result.alias.as_deref(), result.name()].map(Option::unwrap_or_default);
        self.kind.is_none_or(|kind| result.kind == Some(kind))
            && self.project.as_deref().is_none_or(|wanted| project == Some(wanted))
            && self.finds(&[
                &result.application.name,
                &result.application.namespace,
                alias,
                name,
                from,
                to,
                result.code.as_str(),
            ])
    }

    pub(super) fn address(&self, path: &str) -> String {
        let pairs = [
            ("q", (!self.search.is_empty()).then(|| self.search.clone())),
            ("state", self.state.map(State::name)),
            ("project", self.project.clone()),
            ("kind", self.kind.map(|kind| kind.to_string())),
            ("all", self.all.then(|| "true".to_owned())),
            ("page", (self.page > 0).then(|| self.page.saturating_add(1).to_string())),
        ];
        let query = form_urlencoded::Serializer::new(String::new())
            .extend_pairs(pairs.into_iter().filter_map(|(key, value)| Some((key, value?))))
            .finish();
        if query.is_empty() { path.to_owned() } else { format!("{path}?{query}") }
    }

    /// Past the end it is the last page.
    pub(super) fn page_of<'a, T>(&self, all: &'a [T], size: usize) -> Page<'a, T> {
        let count = all.len().div_ceil(size).max(1);
        let number = self.page.min(count - 1);
        Page {
            items: all.chunks(size).nth(number).unwrap_or_default(),
            number,
            count,
            first: number * size,
            total: all.len(),
        }
    }
}

pub(super) struct Page<'a, T> {
    pub items: &'a [T],
    /// From 0.
    pub number: usize,
    pub count: usize,
    pub first: usize,
    pub total: usize,
}

#[cfg(test)]
#[test]
fn a_filter_comes_back_from_its_address() {
    let query = "q=a%26b+c&state=held&project=shop&kind=chart&all=true&page=3";
    assert_eq!(Filter::parse(query).unwrap().address("/"), format!("/?{query}"));
    assert_eq!(Filter::parse("q=&state=&utm=1").unwrap().address("/"), "/");
    for wrong in ["state=broken", "kind=pod", "page=0", "page=-1", "all=maybe"] {
        assert!(Filter::parse(wrong).is_err_and(|why| why.contains(wrong.split_once('=').unwrap().1)), "{wrong}");
    }
}
