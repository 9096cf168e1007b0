//! How a decision was arrived at. The daemon keeps one for each subject while it serves the page, so it is small.

use std::sync::Arc;

use crate::locate::Trace;
use crate::model::Tag;
use crate::select::Rejection;

/// Tags that are spelt out for one reason.
const TAGS_PER_REASON: usize = 8;
const REASONS: usize = 12;

#[derive(Debug, Default)]
pub struct Explanation {
    pub trace: Arc<Trace>,
    /// The comments that hold the version or skip others, each with where it stands.
    pub marks: Box<[String]>,
    pub lost: Box<[Lost]>,
    pub tags_listed: Option<usize>,
}

/// Versions that look better than the one which was chosen, and lost for one reason.
#[derive(Debug)]
pub struct Lost {
    /// The best of them.
    pub tags: Vec<Tag>,
    pub more: usize,
    pub rejection: Option<Rejection>,
}

impl Lost {
    /// Each earlier build has a time of its own. Past the first few, those have no `rejection`.
    pub fn by_reason(rejections: Vec<(Tag, Rejection)>) -> Box<[Self]> {
        let mut groups = Vec::<Self>::new();
        for (tag, rejection) in rejections {
            let is_one_too_many = matches!(rejection, Rejection::BuiltEarlier(_)) && groups.len() >= REASONS;
            let rejection = if is_one_too_many { None } else { Some(rejection) };
            match groups.iter_mut().find(|group| group.rejection == rejection) {
                Some(group) if group.tags.len() < TAGS_PER_REASON => group.tags.push(tag),
                Some(group) => group.more += 1,
                None => groups.push(Self { tags: vec![tag], more: 0, rejection }),
            }
        }
        groups.into()
    }

    pub fn reason(&self) -> String {
        self.rejection.as_ref().map_or_else(|| "built earlier".to_owned(), ToString::to_string)
    }
}
