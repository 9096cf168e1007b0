//! Chooses the versions of located images and charts, fetching each fact that `select` asks for.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use futures::future::join_all;
use jiff::Timestamp;

use super::chart_chooser::{ChartChooser, ChartLookup};
use super::promoter::Promoter;
use crate::credentials::{Keyring, Trust};
use crate::decide::{Explanation, Intent, Located, Lost, Promoted, decide, skipped};
use crate::judge::with_groups_kept;
use crate::locate::Binding;
use crate::model::{Code, CredentialSource, Details, Digest, Facts, ImageName, Need, Problem, Version, hide_logins};
use crate::registry::{self, ImageLookup, PublicKeys, Registries};
use crate::rules::{ImageRule, Rule, Subject};
use crate::select::{self, Choice, Decision, Policy, Query, Range};

/// One image or chart that is to be chosen for, and what has been learnt of it.
pub struct Question<'a> {
    name: &'a str,
    policy: &'a Policy,
    current: &'a Version,
    within: Option<&'a Range>,
    promoted: Option<Arc<Promoted>>,
    skipped: Vec<Version>,
    lookup: Lookup<'a>,
    facts: Facts,
}

enum Lookup<'a> {
    Image(Box<ImageLookup<'a>>),
    Chart(ChartLookup<'a>),
}

fn lookup<'a>(rule: &'a Rule, image: &'a ImageName, keys: Option<PublicKeys>) -> ImageLookup<'a> {
    ImageLookup::new(image, rule.pull_secret.as_deref(), rule.policy.wanted_platforms(), keys)
}

impl<'a> Question<'a> {
    fn new(name: &'a str, rule: &'a Rule, current: &'a Version, lookup: Lookup<'a>) -> Self {
        Self {
            name,
            policy: &rule.policy,
            current,
            within: None,
            promoted: None,
            skipped: Vec::new(),
            lookup,
            facts: Facts::default(),
        }
    }

    /// With no signature to check.
    pub fn of_image(rule: &'a Rule, image: &'a ImageName, current: &'a Version) -> Self {
        Self::new(image.as_str(), rule, current, Lookup::Image(Box::new(lookup(rule, image, None))))
    }

    pub fn query(&self, now: Timestamp) -> Query<'_> {
        let Self { name, policy, current, within, .. } = *self;
        let promoted = self.promoted.as_ref().map(|promoted| &promoted.version);
        Query { name, policy, current, within, promoted, skipped: &self.skipped, facts: &self.facts, now }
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
                let supplied = match lookup {
                    Lookup::Image(image) => Box::pin(session.supply(image, need, facts)).await,
                    Lookup::Chart(chart) => Box::pin(chart.supply(need, facts)).await,
                };
                failures[members[position]] = supplied.err();
            }
        }
    };
    let answer = |failure| match failure {
        Some(problem) => Some(Err(problem)),
        None => choices.next().map(Ok),
    };
    failures.into_iter().filter_map(answer).collect()
}

/// A chart's pin that is a range needs no repository.
fn floating(binding: &Binding) -> Option<Choice> {
    let chart = binding.chart.as_ref().filter(|_| binding.current.is_empty())?;
    let pin = hide_logins(&chart.address.version);
    Some(
        Decision::Floating
            .because(format!("its pin `{}` is a range, which takes new versions by itself", pin.escape_debug())),
    )
}

#[derive(Clone)]
pub(super) struct Chooser {
    session: Arc<registry::Session>,
    keyring: Arc<Keyring>,
    trust: Arc<Trust>,
    charts: ChartChooser,
    promoter: Arc<Promoter>,
    /// What a registry was asked before this, it is asked again.
    since: Option<Instant>,
}

impl Chooser {
    pub(super) fn new(
        registries: Arc<Registries>,
        config: Arc<registry::Config>,
        keyring: Arc<Keyring>,
        trust: Trust,
        charts: ChartChooser,
        promoter: Promoter,
    ) -> Self {
        Self {
            session: Arc::new(registry::Session::new(registries, config, keyring.clone())),
            keyring,
            trust: Arc::new(trust),
            charts,
            promoter: Arc::new(promoter),
            since: None,
        }
    }

    /// One that asks the registries anew.
    pub(super) fn renewed(&self) -> Self {
        let charts = ChartChooser { since: Some(Instant::now()), ..self.charts.clone() };
        Self { session: Arc::new(self.session.renewed()), charts, ..self.clone() }
    }

    /// One that takes only the answers that were asked for at `since` or later.
    pub(super) fn asking_since(&self, since: Instant) -> Self {
        let charts = ChartChooser { since: self.charts.since.max(Some(since)), ..self.charts.clone() };
        Self { since: Some(since), charts, ..self.clone() }
    }

    /// One intent for each subject, in order. They are of one Application, with every group whole.
    pub(super) async fn decide(&self, subjects: Vec<Located>) -> Vec<Intent> {
        let now = Timestamp::now();
        let (mut groups, mut intents) = (BTreeMap::<_, Vec<_>>::new(), Vec::with_capacity(subjects.len()));
        for (position, located) in subjects.into_iter().enumerate() {
            match located.binding().map(|binding| floating(binding)) {
                None => intents.push((position, Intent::without_choice(located))),
                Some(Some(choice)) => intents.push((position, decide(located, choice, None, now))),
                Some(None) => groups
                    .entry(located.subject.group().map(str::to_owned).ok_or(position))
                    .or_default()
                    .push((position, located)),
            }
        }
        let groups: Vec<_> = groups.into_values().map(|members| self.decide_group(members, now)).collect();
        intents.extend(join_all(groups).await.into_iter().flatten());
        intents.sort_by_key(|(position, _)| *position);
        with_groups_kept(intents.into_iter().map(|(_, intent)| intent).collect(), now)
    }

    async fn decide_group(&self, members: Vec<(usize, Located)>, now: Timestamp) -> Vec<(usize, Intent)> {
        let asked_of: Vec<_> =
            members.iter().map(|(_, located)| (located.subject.clone(), located.binding().cloned())).collect();
        let (mut intents, mut asked, mut questions) =
            (Vec::with_capacity(members.len()), Vec::with_capacity(members.len()), Vec::with_capacity(members.len()));
        for ((position, located), (subject, binding)) in members.into_iter().zip(&asked_of) {
            let promoted = match self.promoter.promoted(subject, now).await {
                Ok(promoted) => promoted,
                Err(objection) => {
                    intents.push((position, Intent::without_choice(located).stopped(&objection)));
                    continue;
                }
            };
            match self.question(subject, binding.as_deref()).await {
                Ok(Some(question)) => {
                    asked.push((position, located));
                    questions.push(Question { promoted, ..question });
                }
                Ok(None) => intents.push((position, Intent::without_choice(located))),
                Err(problem) => intents.push((position, Intent::without_choice(located).failed(&problem))),
            }
        }
        let choices = choose(&self.session, &mut questions, now).await;
        for (((position, located), question), choice) in asked.into_iter().zip(&mut questions).zip(choices) {
            let choice = match choice {
                Ok(choice) => choice,
                Err(problem) => {
                    intents.push((position, Intent::without_choice(located).failed(&problem)));
                    continue;
                }
            };
            let explanation = located.notes.trace.is_some().then(|| Explanation {
                lost: Lost::by_reason(select::rejections(&question.query(now), &choice)),
                tags_listed: question.facts.tags.as_ref().map(|list| list.count()),
                ..Explanation::default()
            });
            let mut intent = decide(located, choice, explanation, now);
            if let Some(promoted) = question.promoted.clone() {
                intent = intent.promoting(promoted);
            }
            if let Lookup::Chart(chart) = &question.lookup
                && intent.rule().is_some_and(|rule| rule.unmanaged.is_none())
            {
                intent = Box::pin(chart.complete(intent, &mut question.facts)).await;
            }
            intents.push((position, intent));
        }
        intents
    }

    async fn question<'a>(
        &'a self,
        subject: &'a Subject,
        binding: Option<&'a Binding>,
    ) -> Result<Option<Question<'a>>, Problem> {
        let (Ok(app), Some(rule), Some(binding)) = (&subject.tracked.app, subject.rule(), binding) else {
            return Ok(None);
        };
        let lookup = match (&binding.chart, rule.for_image()) {
            (Some(chart), _) => Lookup::Chart(Box::pin(self.charts.lookup(app, chart)).await?),
            (None, Some(ImageRule { image, .. })) => {
                let keys = self.public_keys(subject, rule).await?;
                Lookup::Image(Box::new(lookup(rule, image, keys).asked_since(self.since)))
            }
            (None, None) => return Ok(None),
        };
        let within = binding.chart.as_ref().and_then(|chart| chart.within());
        let skipped = skipped(subject, binding)?;
        Ok(Some(Question { within, skipped, ..Question::new(subject.label(), rule, &binding.current, lookup) }))
    }

    /// A rule that promotes needs no list of versions. This reads one, to learn how far its upstreams are behind.
    pub(super) async fn with_latest(&self, intent: Intent) -> Intent {
        let (subject, binding) = (intent.subject().clone(), intent.binding().cloned());
        let Ok(Some(question)) = self.question(&subject, binding.as_deref()).await else { return intent };
        let mut group = [question];
        let Some(Ok(choice)) = choose(&self.session, &mut group, Timestamp::now()).await.pop() else { return intent };
        let best = match choice.decision {
            Decision::Move(to) if to.tag != intent.from().tag => to.tag,
            _ => None,
        };
        intent.with_latest(choice.latest.or(best))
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

    /// For a rollback: fails if its version cannot be pulled any more.
    pub(super) async fn confirm(&self, intent: Intent) -> Intent {
        let (subject, binding) = (intent.subject().clone(), intent.binding().cloned());
        let mut question = match self.question(&subject, binding.as_deref()).await {
            Ok(Some(question)) if intent.is_update() => question,
            Ok(_) => return intent,
            Err(problem) => return intent.failed(&problem),
        };
        let facts = &mut question.facts;
        let reference = intent.to().digest.as_ref().map(Digest::as_reference).or(intent.to().tag.clone());
        match (&mut question.lookup, reference) {
            (Lookup::Chart(chart), _) => match chart.supply(Need::Tags, facts).await {
                Ok(()) => chart.complete(intent, facts).await,
                Err(problem) => intent.failed(&problem),
            },
            (Lookup::Image(image), Some(reference)) => {
                while let Err(need) = facts.digest(&reference) {
                    if let Err(problem) = self.session.supply(image, need, facts).await {
                        return intent.failed(&problem);
                    }
                }
                let Ok(Err(why)) = facts.digest(&reference) else { return intent };
                let cause = format!("{} cannot be pulled, since {why}", intent.to());
                intent.failed(
                    &Code::Registry.problem(cause, "push it again, or name another version with `rollback --to`"),
                )
            }
            (Lookup::Image(_), None) => intent,
        }
    }

    /// What the registry has under the tag of an image that an update changes too. The rule's login serves its own registry.
    pub(super) async fn digest(
        &self,
        intent: &Intent,
        image: &ImageName,
        version: &Version,
    ) -> Result<Option<Digest>, Problem> {
        let Some(tag) = &version.tag else { return Ok(version.digest.clone()) };
        let rule =
            intent.rule().filter(|rule| rule.for_image().is_some_and(|own| own.image.registry() == image.registry()));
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
        let Some(rule) = intent.rule().and_then(Rule::for_image) else { return Ok(Details::default()) };
        self.session
            .details(&lookup(&rule, rule.image, None), with_old_digest.then_some(intent.from()), intent.to())
            .await
    }
}
