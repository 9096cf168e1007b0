//! What the renders say of a chart's new version: it must render, and the tags that the user sets must still count.

use super::proof::{Renders, Verdict};
use crate::decide::Intent;
use crate::locate::{SetTag, is_adorned};
use crate::model::{Code, Rendered, Tag, last_segment, split_reference};
use crate::rules::Rule;

/// The tags are those that are set before the edit and after it. `together` are the updates in that edit.
pub fn chart_verdict(
    intent: &Intent,
    together: &[&Intent],
    renders: Renders,
    [old_tags, new_tags]: [&[SetTag]; 2],
) -> Verdict {
    // The new version may be what mends the source.
    if renders.before.is_err() && renders.after.is_ok() {
        return Verdict::Proved(Vec::new());
    }
    let [before, after] = match renders.both(intent.to(), "change the values for that version, or exclude it") {
        Ok(both) => both,
        Err(verdict) => return verdict,
    };
    for old in old_tags {
        let is_moved = |new: &&SetTag| {
            new.key == old.key && !old_tags.iter().any(|other| other.key == new.key && other.tag == new.tag)
        };
        let tag = new_tags.iter().find(is_moved).map_or(&old.tag, |new| &new.tag);
        let (mut had_it, has_it) = (images_with(&before, &old.tag), images_with(&after, tag));
        if *tag == old.tag {
            // An image that is updated while this key stays has its tag from elsewhere.
            had_it.retain(|name| !together.iter().any(|other| moves_from(other, name, tag)));
        }
        // An image may have a new name in the new chart, or share its old tag with one of the chart's own.
        let is_new_image = |name: &&str| before.images.iter().all(|reference| short_name(reference) != *name);
        let Some(first) = had_it.first() else { continue };
        if !has_it.iter().any(|name| had_it.contains(name) || is_new_image(name)) {
            let instead = after.images.iter().find(|reference| short_name(reference) == *first);
            let outcome =
                instead.map_or_else(|| format!("{first} is no longer rendered"), |other| format!("it renders {other}"));
            let cause = format!(
                "with {}, the tag {tag} that `{}` sets no longer takes effect: {outcome}",
                intent.to(),
                old.key
            );
            let remedy = "set the tag at the key that the new version reads too, or exclude that version";
            return Verdict::Refused(Code::WouldBreak.problem(cause, remedy));
        }
    }
    Verdict::Proved(Vec::new())
}

fn moves_from(intent: &Intent, short_name: &str, tag: &Tag) -> bool {
    let is_it = intent.rule().and_then(Rule::for_image).is_some_and(|rule| rule.image.last_segment() == short_name);
    is_it && intent.from().tag.as_ref() == Some(tag)
}

fn short_name(reference: &str) -> &str {
    last_segment(split_reference(reference).0)
}

/// The last segments of their names. A template may add a `v` or a suffix to the tag.
fn images_with<'r>(rendered: &'r Rendered, tag: &Tag) -> Vec<&'r str> {
    let has_it = |reference: &&String| {
        let own = split_reference(reference).1.split('@').next().unwrap_or_default();
        own == tag.as_str() || (tag.as_str().contains('.') && is_adorned(own, tag.as_str()))
    };
    rendered.images.iter().filter(has_it).map(|reference| short_name(reference)).collect()
}
