//! Chooses the versions of located images, fetching each fact that `select` asks for.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use futures::future::join_all;
use jiff::Timestamp;

use crate::credentials::{Keyring, Trust};
use crate::decide::{Explanation, Intent, Located, decide};
use crate::judge::with_groups_kept;
use crate::model::{Code, CredentialSource, Details, Digest, Facts, ImageName, Need, Problem, Version};
use crate::registry::{self, ImageLookup, PublicKeys, Registries};
use crate::rules::{Rule, Subject};
use crate::select::{self, Choice, Query};

/// One image that is to be chosen for, and what has been learnt of it.
pub struct Question<'a> {
    name: &'a str,
    rule: &'a Rule,
    current: &'a Version,
    lookup: ImageLookup<'a>,
    facts: Facts,
}

fn lookup(rule: &Rule, keys: Option<PublicKeys>) -> ImageLookup<'_> {
    ImageLookup::new(&rule.image, rule.pull_secret.as_deref(), rule.policy.wanted_platforms(), keys)
}

impl<'a> Question<'a> {
    pub fn new(name: &'a str, rule: &'a Rule, current: &'a Version, keys: Option<PublicKeys>) -> Self {
        Self { name, rule, current, lookup: lookup(rule, keys), facts: Facts::default() }
    }

    pub fn query(&self, now: Timestamp) -> Query<'_> {
        Query { name: self.name, policy: &self.rule.policy, current: self.current, facts: &self.facts, now }
    }
}

/// Chooses for the images of one group. If the registry fails for one, the others get their own choices, which their
/// caller must hold back.
pub async fn choose(
    session: &registry::Session,
    group: &mut [Question<'_>],
    now: Timestamp,
) -> Vec<Result<Choice, Problem>> {
    let mut failures = vec![None; group.len()];
    let mut choices = loop {
        let members: Vec<_> = (0..group.len()).filter(|&member| failures[member].is_none()).collect();
        let chosen = select::choose(&members.iter().map(|&member| group[member].query(now)).collect::<Vec<_>>());
        match chosen {
            Ok(choices) => break choices.into_iter(),
            Err((position, need)) => {
                let Question { lookup, facts, .. } = &mut group[members[position]];
                failures[members[position]] = Box::pin(session.supply(lookup, need, facts)).await.err();
            }
        }
    };
    let answer = |failure| match failure {
        Some(problem) => Some(Err(problem)),
        None => choices.next().map(Ok),
    };
    failures.into_iter().filter_map(answer).collect()
}

#[derive(Clone)]
pub(super) struct Chooser {
    session: Arc<registry::Session>,
    keyring: Arc<Keyring>,
    trust: Arc<Trust>,
    /// What a registry was asked before this, it is asked again.
    since: Option<Instant>,
}

/// What the registry's facts came to for one subject.
type Answer = Result<(Choice, Option<Explanation>), Problem>;

impl Chooser {
    pub(super) fn new(
        registries: Arc<Registries>,
        config: Arc<registry::Config>,
        keyring: Arc<Keyring>,
        trust: Trust,
    ) -> Self {
        Self {
            session: Arc::new(registry::Session::new(registries, config, keyring.clone())),
            keyring,
            trust: Arc::new(trust),
            since: None,
        }
    }

    /// One that asks the registries anew.
    pub(super) fn renewed(&self) -> Self {
        Self { session: Arc::new(self.session.renewed()), ..self.clone() }
    }

    /// One that takes only the answers that were asked for at `since` or later.
    pub(super) fn asking_since(&self, since: Instant) -> Self {
        Self { since: Some(since), ..self.clone() }
    }

    /// One intent for each subject, in order. They are of one Application, with every group whole.
    pub(super) async fn decide(&self, subjects: Vec<Located>) -> Vec<Intent> {
        let now = Timestamp::now();
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for (position, located) in subjects.iter().enumerate().filter(|(_, located)| located.binding().is_some()) {
            groups.entry(located.subject.group().ok_or(position)).or_default().push(position);
        }
        let groups: Vec<_> = groups.into_values().map(|members| self.answer_group(&subjects, members, now)).collect();
        let mut answers: BTreeMap<_, _> = join_all(groups).await.into_iter().flatten().collect();
        let intent = |(position, located): (usize, Located)| match answers.remove(&position) {
            Some(Ok((choice, explanation))) => decide(located, choice, explanation, now),
            Some(Err(problem)) => Intent::without_choice(located).failed(&problem),
            None => Intent::without_choice(located),
        };
        with_groups_kept(subjects.into_iter().enumerate().map(intent).collect(), now)
    }

    async fn answer_group(&self, subjects: &[Located], members: Vec<usize>, now: Timestamp) -> Vec<(usize, Answer)> {
        let (mut answers, mut asked, mut questions) =
            (Vec::with_capacity(members.len()), Vec::new(), Vec::with_capacity(members.len()));
        for position in members {
            let located = &subjects[position];
            let (Some(rule), Some(binding)) = (located.subject.rule(), located.binding()) else { continue };
            match self.public_keys(&located.subject, rule).await {
                Ok(keys) => {
                    asked.push(position);
                    let question = Question::new(located.subject.label(), rule, &binding.current, keys);
                    questions.push(Question { lookup: question.lookup.asked_since(self.since), ..question });
                }
                Err(problem) => answers.push((position, Err(problem))),
            }
        }
        let choices = choose(&self.session, &mut questions, now).await;
        for ((position, question), choice) in asked.into_iter().zip(&questions).zip(choices) {
            let with_explanation = |choice| {
                let explanation = subjects[position].notes.trace.is_some().then(|| Explanation {
                    rejections: select::rejections(&question.query(now), &choice),
                    tags_listed: question.facts.tags.as_ref().map(|list| list.count()),
                    ..Explanation::default()
                });
                (choice, explanation)
            };
            answers.push((position, choice.map(with_explanation)));
        }
        answers
    }

    /// Also checks that the Application may use the credentials that the rule names.
    async fn public_keys(&self, subject: &Subject, rule: &Rule) -> Result<Option<PublicKeys>, Problem> {
        for source in rule.pull_secret.iter().chain(&rule.cosign_key) {
            self.trust.check(&subject.tracked.id, source)?;
        }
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

    /// What the registry has under the tag of an image that an update changes too. The rule's login serves its own registry.
    pub(super) async fn digest(
        &self,
        intent: &Intent,
        image: &ImageName,
        version: &Version,
    ) -> Result<Option<Digest>, Problem> {
        let Some(tag) = &version.tag else { return Ok(version.digest.clone()) };
        let rule = intent.rule().filter(|rule| rule.image.registry() == image.registry());
        let mut lookup = ImageLookup::new(image, rule.and_then(|rule| rule.pull_secret.as_deref()), Vec::new(), None);
        let mut facts = Facts::default();
        loop {
            self.session.supply(&mut lookup, Need::Digest(tag.clone()), &mut facts).await?;
            if let Some(digest) = facts.digests.remove(tag) {
                return Ok(digest.ok());
            }
        }
    }

    pub(super) async fn details(&self, intent: &Intent, with_old_digest: bool) -> Result<Details, Problem> {
        let Some(rule) = intent.rule() else { return Ok(Details::default()) };
        self.session.details(&lookup(rule, None), with_old_digest.then_some(intent.from()), intent.to()).await
    }
}
