//! Chooses a located image's tag, fetching each fact that the strategy asks for, and names the outcome.

use std::collections::BTreeMap;

use futures::future::join_all;
use jiff::Timestamp;

use super::case::Case;
use super::engine::Cycle;
use super::groups::keep_together;
use crate::locate::Binding;
use crate::model::{Application, Code, CredentialSource, Outcome, Problem, SubjectResult, Version};
use crate::registry::{PublicKeys, Question};
use crate::rules::Rule;
use crate::select::{self, Choice, Decision, Strategy, Wait};

impl Cycle {
    /// `cases` are of one Application, with every group whole. They wait for their registries side by side.
    pub(super) async fn decide(&self, cases: &mut [Case]) {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for case in cases.iter_mut().filter(|case| case.binding.is_some() || case.result.outcome == Outcome::Failed) {
            groups.entry(case.group().map(str::to_owned).ok_or(case.image)).or_default().push(case);
        }
        let groups: Vec<_> = groups.into_values().collect();
        join_all(groups.into_iter().map(|group| self.decide_group(group))).await;
    }

    async fn decide_group(&self, mut group: Vec<&mut Case>) {
        let (now, mut located) = (Timestamp::now(), Vec::new());
        located.extend(
            group.iter_mut().filter_map(|case| Some((case.tracked.clone(), case.image?, case.binding.clone()?, case))),
        );
        let (mut questions, mut members) = (Vec::with_capacity(located.len()), Vec::with_capacity(located.len()));
        for (tracked, image, binding, case) in &mut located {
            let (Ok(app), listed) = (&tracked.app, &tracked.images()[*image]) else { continue };
            let Ok(rule) = &listed.rule else { continue };
            match self.keys(app, rule).await {
                Ok(keys) => {
                    questions.push(Question::new(listed.label(), rule, &binding.current, keys));
                    members.push((app, rule, &**binding, case));
                }
                Err(problem) => case.result.fail(&problem),
            }
        }
        let answers = self.registries.choose(&mut questions, now).await;
        for (((app, rule, binding, case), question), answer) in members.into_iter().zip(&questions).zip(answers) {
            let choice = match answer {
                Ok(choice) => choice,
                Err(problem) => {
                    case.result.fail(&problem);
                    continue;
                }
            };
            if let Some(explanation) = &mut case.explanation {
                explanation.rejections = select::rejections(&question.query(now), &choice);
                explanation.tags_listed = question.facts.tags.as_ref().map(|list| list.count());
            }
            conclude(&mut case.result, app, rule, binding, choice);
            case.apply_holds(now);
        }
        keep_together(&mut group);
    }

    /// Checks that the Application may use the credentials that the rule names, and reads its public keys.
    async fn keys(&self, app: &Application, rule: &Rule) -> Result<Option<PublicKeys>, Problem> {
        let mut named = rule.pull_secret.iter().chain(&rule.cosign_key);
        named.try_for_each(|source| self.settings.trust.check(&app.id, source))?;
        let Some(source) = rule.cosign_key.as_deref() else { return Ok(None) };
        let keys = match source {
            CredentialSource::Secret(name, key) => {
                Box::pin(self.keyring.secret(name)).await?.text(key).and_then(PublicKeys::parse)
            }
            CredentialSource::Env(name) => std::env::var(name).ok().as_deref().and_then(PublicKeys::parse),
            _ => None,
        };
        let remedy = "put the text of cosign.pub there: an ECDSA, RSA or Ed25519 key in PEM";
        keys.map(Some).ok_or_else(|| Code::Credentials.problem(format!("`{source}` holds no public key"), remedy))
    }
}

fn conclude(result: &mut SubjectResult, app: &Application, rule: &Rule, binding: &Binding, choice: Choice) {
    result.ready_at = choice.next_ready().map(|(at, _)| at);
    let (current, mut reason) = (&binding.current, choice.reason);
    let written =
        if binding.tracked.is_some() || rule.review().is_some() { Outcome::Pending } else { Outcome::Updated };
    (result.outcome, result.code) = match choice.decision {
        Decision::Move(to) => {
            let by_digest = matches!(rule.policy.strategy, Strategy::Digest(_)) || to.tag == current.tag;
            result.to = to;
            (written, if by_digest { Code::NewDigest } else { Code::NewerTag })
        }
        Decision::Stay if binding.renames => {
            (result.to, reason) =
                (current.clone(), format!("{reason}, but the image is not deployed under this name yet"));
            (written, Code::NewName)
        }
        Decision::Stay | Decision::Ahead | Decision::Wait(Wait::TooYoung | Wait::Unsigned)
            if binding.tracked.as_ref().is_some_and(|tracked| tracked != current) =>
        {
            result.to = current.clone();
            (Outcome::Pending, Code::NotMerged)
        }
        Decision::Stay => (Outcome::Current, Code::UpToDate),
        Decision::Ahead => (Outcome::Current, Code::NoStepBack),
        Decision::Wait(Wait::TooYoung) => (Outcome::Held, Code::TooYoung),
        Decision::Wait(Wait::Undated) => (Outcome::Held, Code::UnknownAge),
        Decision::Wait(Wait::Unsigned) => (Outcome::Held, Code::Unsigned),
        Decision::Wait(Wait::Group) => (Outcome::Held, Code::Group),
        Decision::Tie => (Outcome::Held, Code::BuildTimeTie),
        Decision::NoCandidate => (Outcome::Skipped, Code::NoCandidate),
        Decision::Unknowable => {
            return result.fail(&Code::Registry.problem(reason, "push that tag again, or correct the image's rules"));
        }
    };
    if let Some(warning) = not_live(app, rule, binding).filter(|_| result.outcome == Outcome::Current) {
        (result.code, reason) = (Code::NotLive, warning.to_string());
        result.warnings.push(warning);
    }
    if result.outcome == Outcome::Pending && !(result.is_write() && rule.review().is_some()) {
        reason += "; it waits on a branch that Argo CD does not follow";
    }
    if binding.current_is_live {
        reason += "; no layer that was read has a tag, so the current one is from live status";
    }
    if let Some(why) = binding.unchecked.as_ref().filter(|_| result.is_write()) {
        reason = format!("{reason}; unchecked: {why}");
    }
    result.reason = reason;
}

/// Argo CD has deployed the very commit that holds this version, and yet only others run.
fn not_live(app: &Application, rule: &Rule, binding: &Binding) -> Option<Problem> {
    let (live, current) = (app.live(&rule.image), &binding.current);
    let is_current = |running: &Version| match running.digest.as_ref().zip(current.digest.as_ref()) {
        Some((runs, pinned)) => runs == pinned,
        // An admission controller may have put a digest in the tag's place.
        None => running.tag == current.tag || running.tag.is_none() && running.digest.is_some(),
    };
    let running =
        live.first().filter(|_| binding.settled && !binding.current_is_live && !live.iter().any(is_current))?;
    let running = if running.is_empty() { "latest".to_owned() } else { running.to_string() };
    let cause = format!(
        "Argo CD has synced {current} and is healthy, yet the image runs as {running}: nothing reads {}",
        binding.target()
    );
    Some(Code::NotLive.problem(
        cause,
        format!("find the key that the chart does read, and name it with `{}`", rule.annotation("helm.image-tag")),
    ))
}
