//! The flags of `tagwright test` as a source of one rule.

use super::fields::{Field, RuleFields};
use super::finding::ValueOrigin;
use super::rule::Rule;
use super::{image_list, reader};
use crate::model::{Kind, PatternBudget, Problem};

#[derive(Debug, Clone, Copy, Default)]
pub struct RuleFlags<'a> {
    /// `[alias=]name`.
    pub image: &'a str,
    pub constraint: Option<&'a str>,
    pub update_strategy: Option<&'a str>,
    pub allow_tags: Option<&'a str>,
    pub extract: Option<&'a str>,
    pub min_age: Option<&'a str>,
    pub ignore_tags: &'a [String],
    pub platforms: &'a [String],
    pub credentials: Option<&'a str>,
}

impl<'a> RuleFlags<'a> {
    /// The rule, or the first thing that is wrong with it.
    pub fn rule(&self) -> Result<Rule, Problem> {
        let origin = ValueOrigin::CommandLine("the image");
        let no_image = || image_list::lists_nothing(origin, Kind::Image).problem;
        let mut image = image_list::parse(self.image).into_iter().next().ok_or_else(no_image)?;
        image.constraint = self.constraint.and_then(image_list::parse_constraint);
        let entry = reader::entry(
            Kind::Image,
            Field { value: image, origin },
            &self.fields(),
            "",
            &mut PatternBudget::default(),
            &mut Vec::new(),
        );
        entry.rule.map_err(|errors| errors.into_iter().next().map_or_else(no_image, |first| first.problem))
    }

    fn fields(&self) -> RuleFields<'a> {
        let text = |flag, value: Option<&'a str>| Field::text(value?, ValueOrigin::CommandLine(flag));
        let texts = |values: &'a [String]| values.iter().map(String::as_str);
        RuleFields {
            update_strategy: text("--update-strategy", self.update_strategy),
            allow_tags: text("--allow-tags", self.allow_tags),
            extract: text("--extract", self.extract),
            min_age: text("--min-age", self.min_age),
            ignore_tags: Field::filters(texts(self.ignore_tags), ValueOrigin::CommandLine("--ignore-tags")),
            platforms: Field::separated(texts(self.platforms), ValueOrigin::CommandLine("--platforms")),
            pull_secret: text("--credentials", self.credentials),
            ..RuleFields::default()
        }
    }
}
