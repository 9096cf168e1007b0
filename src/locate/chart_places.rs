//! The places that hold a chart's version, for each site at which it can be pinned.

use std::sync::Arc;

use super::binding::{Binding, Effect, Form, Place, Setter};
use super::marks;
use super::settings_file::SettingsFile;
use super::trace::{Row, Table};
use crate::model::{AppVersions, Code, Problem, Proof, RepoPath, Tag, Version, hide_logins};
use crate::rules::{GitRule, WriteBackTarget};
use crate::source::{
    BoundChart, Checkout, Dependencies, File, Halt, MANIFEST_REMEDY, Manifest, Pin, PinSite, SettingsOrigin, Storage,
    View,
};
use crate::yaml::{KeyPath, Node};

pub(super) struct ChartPlaces<'a> {
    pub view: &'a View<'a>,
    /// They are alike.
    pub pins: &'a [Pin],
}

fn version(text: &str) -> Version {
    Version { tag: Tag::of_chart(text), digest: None }
}

/// It is empty for a range.
fn pinned_version(pin: &Pin) -> Result<Version, Problem> {
    let text = pin.version_text();
    if pin.is_version() && !version(&text).is_empty() {
        return Ok(version(&text));
    }
    if pin.range().is_some() {
        return Ok(Version::default());
    }
    let cause = format!("it is pinned to `{}`, which is no semantic version", hide_logins(&text).escape_debug());
    Err(Code::Chart.problem(cause, "pin it to one, such as 1.2.3"))
}

fn form(pin: &Pin) -> Form {
    if pin.address.name.is_none() { Form::ChartTag } else { Form::Tag { with_digest: false } }
}

fn place_in(file: &File, key: KeyPath, label: String, form: Form) -> Result<Place, Problem> {
    let document = file.read()?;
    let root = document.root(0);
    Ok(Place {
        file: Some(file.path.clone()),
        document: 0,
        label,
        scalar: root.map(|root| root.scalar_id(&key)).unwrap_or_default(),
        effect: Effect::Chart,
        form,
        now: root.and_then(|root| root.at(&key)?.text()).map(str::to_owned),
        seed: None,
        setter: Setter::Key(key),
    })
}

impl ChartPlaces<'_> {
    fn first(&self) -> Result<&Pin, Problem> {
        let cause = "the Application in the cluster has this chart, but the branch that is written does not pin it";
        self.pins.first().ok_or_else(|| Code::NoEffect.problem(cause, MANIFEST_REMEDY))
    }

    fn binding(
        &self,
        checkout: Option<Checkout>,
        current: Version,
        places: Vec<Place>,
        storage: Storage,
    ) -> Result<Binding, Problem> {
        let first = self.first()?;
        let mut sources: Vec<_> = self.pins.iter().map(|pin| pin.source).collect();
        sources.dedup();
        let chart = BoundChart {
            address: first.address.clone(),
            sources,
            git: self.view.git.cloned(),
            storage,
            obstacle: None,
            app_versions: AppVersions::default(),
            new_archive: None,
        };
        let mut binding =
            Binding { source: first.source, chart: Some(Box::new(chart)), ..Binding::new(checkout, current, places) };
        marks::add_on_places(self.view.app, &mut binding, &[])?;
        Ok(binding)
    }

    /// Each source's `targetRevision`, in the live spec or in the manifest that it comes from.
    pub(super) fn in_spec(&self, manifest: Option<&Manifest>) -> Result<Binding, Problem> {
        let file = manifest.map(|manifest| (manifest.file.clone(), manifest.document.clone(), manifest.index));
        let base = manifest.map(|manifest| manifest.prefix.clone()).unwrap_or_default();
        let settings_file = SettingsFile { origin: SettingsOrigin::Spec, file, base };
        let place = |pin: &Pin| {
            let own = self.view.app.source_path(pin.source).key("targetRevision");
            let key = settings_file.base.then(own.steps());
            let root = manifest.and_then(|manifest| manifest.document.root(manifest.index));
            let scalar = root.map_or_else(|| own.to_string(), |root| root.scalar_id(&key));
            settings_file.place(own.to_string(), scalar, Setter::Key(key), form(pin), Some(&pin.address.version))
        };
        let current = pinned_version(self.first()?)?;
        self.binding(settings_file.checkout(), current, self.pins.iter().map(place).collect(), Storage::Pin)
    }

    /// The key that `helm.chart-version` names.
    pub(super) fn at_key(&self, key: &KeyPath) -> Result<Binding, Halt> {
        let (view, pin) = (self.view, self.first()?);
        let Some(git @ GitRule { repository: Some(url), target: WriteBackTarget::HelmValues(Some(path)), .. }) =
            view.git
        else {
            return Err(Code::InvalidAnnotation.problem("`helm.chart-version` has no file", "name one").into());
        };
        let (in_force, checkout) = (pinned_version(pin)?, view.destination(url, "HEAD")?);
        let file = checkout.find(&RepoPath::root(), path)?;
        let place =
            Place { effect: Effect::Values(key.clone()), ..place_in(&file, key.clone(), key.to_string(), form(pin))? };
        let held = place.now.clone().unwrap_or_default().replace('_', "+");
        let mut obstacle = None;
        if held != pin.version_text() {
            let shown =
                if held.is_empty() { "nothing".to_owned() } else { format!("`{}`", hide_logins(&held).escape_debug()) };
            let cause = format!("`{key}` in {file} holds {shown}, but the version in force is {}", pin.version_text());
            let problem = Code::UnclearKey
                .problem(cause, "name the key that the Application is made from, or let Argo CD apply it");
            // After our own write, the file is ahead for a while.
            if !Pin::is_later(&held, &pin.version_text()) {
                return Err(problem.into());
            }
            obstacle = Some(problem);
        }
        let current = if in_force.is_empty() { in_force } else { version(&held) };
        let mut binding = self.binding(Some(checkout), current, vec![place], Storage::Key)?;
        binding.proof = Proof::None;
        if let Some(chart) = &mut binding.chart {
            // As beside a manifest, the sources are only read.
            chart.git = Some(GitRule { target: WriteBackTarget::Application(Some(path.clone())), ..git.clone() });
            chart.obstacle = obstacle;
        }
        Ok(binding)
    }

    /// A dependency with its lock, or `helmCharts`.
    pub(super) fn in_files(&self) -> Result<Binding, Problem> {
        let first = self.first()?;
        if first.is_in_git() {
            let file = first.file().map(ToString::to_string).unwrap_or_default();
            let cause = format!("{file} gives the chart no remote repository, so its version selects nothing");
            return Err(
                Code::NoEffect.problem(cause, "name the chart's repository there, or remove it from `chart-list`")
            );
        }
        let mut binding = match &first.site {
            PinSite::Dependency(file, folder, _) => self.of_dependency(first, file, folder)?,
            _ => self.of_helm_charts(first)?,
        };
        if let Some(tie) = tie_to_another_chart(&binding)?
            && let Some(chart) = &mut binding.chart
        {
            chart.obstacle = Some(tie);
        }
        if self.view.other_repository().is_some() {
            binding.unchecked = Some("`git-repository` is none of the Application's sources".into());
            binding.proof = Proof::None;
        }
        Ok(binding)
    }

    fn of_helm_charts(&self, first: &Pin) -> Result<Binding, Problem> {
        let mut places = Vec::new();
        for pin in self.pins {
            let PinSite::HelmCharts(file, key) = &pin.site else { continue };
            places.push(place_in(file, key.clone(), format!("helmCharts[name={}].version", pin.name), form(pin))?);
        }
        self.binding(first.file().map(|file| file.checkout.clone()), pinned_version(first)?, places, Storage::Pin)
    }

    fn of_dependency(&self, first: &Pin, file: &File, folder: &RepoPath) -> Result<Binding, Problem> {
        let all = Arc::new(Dependencies::read(file, folder)?);
        let (mut positions, mut in_list, mut in_lock, mut locked) = (Vec::new(), Vec::new(), Vec::new(), None);
        for pin in self.pins {
            let PinSite::Dependency(_, _, position) = pin.site else { continue };
            let key = KeyPath::of(["dependencies"]).index(position).key("version");
            let label = format!("dependencies[name={}].version", pin.key());
            if let Some((lock, version)) = all.locked(position) {
                in_lock.push(place_in(
                    &file.checkout.find(&RepoPath::root(), lock.as_str())?,
                    key.clone(),
                    label.clone(),
                    form(pin),
                )?);
                locked = Some(version);
            }
            in_list.push(place_in(file, key, label, form(pin))?);
            positions.push(position);
        }
        let locked = locked.filter(|&locked| !first.is_exact() && locked != first.version_text());
        let obstacle = positions.iter().find_map(|&position| all.obstacle(position));
        let checkout = Some(file.checkout.clone());
        let (current, within) = match locked.zip(first.range()) {
            Some((locked, range)) => (version(locked), Some(range)),
            None => (pinned_version(first)?, None),
        };
        let lock_moves_alone = if within.is_some() { in_list.len() } else { 0 };
        in_list.append(&mut in_lock);
        let mut binding =
            self.binding(checkout, current, in_list, Storage::Dependency { all: all.clone(), positions, within })?;
        // A hold on the range's line has been taken in.
        binding.places.drain(..lock_moves_alone);
        if let Some(chart) = &mut binding.chart {
            chart.obstacle = obstacle;
        }
        Ok(binding)
    }
}

/// An anchor may give the version to another item of the list, whose chart need not have the new one.
fn tie_to_another_chart(binding: &Binding) -> Result<Option<Problem>, Problem> {
    for place in &binding.places {
        let (Some(checkout), Some(path), [list, _, field]) =
            (&binding.checkout, &place.file, place.setter.key().steps())
        else {
            continue;
        };
        let document = checkout.find(&RepoPath::root(), path.as_str())?.read()?;
        let (Some(root), list) = (document.root(0), KeyPath::from(std::slice::from_ref(list))) else { continue };
        let keys = (0..root.at(&list).map_or(0, |list: Node<'_>| list.items().len()))
            .map(|index| list.index(index).then(std::slice::from_ref(field)));
        let is_own = |key: &KeyPath| binding.places.iter().any(|own| own.file == place.file && own.setter.key() == key);
        let is_tied =
            |key: &KeyPath| root.at(key).zip(root.at(place.setter.key())).is_some_and(|(other, own)| other.is(own));
        if let Some(other) = keys.into_iter().find(|key| !is_own(key) && is_tied(key)) {
            let cause = format!("an alias ties `{}` in {path} to `{other}`, which is another chart's", place.label);
            return Ok(Some(Code::Shared.problem(cause, "give each its own version; one `group` keeps them together")));
        }
    }
    Ok(None)
}

pub(super) fn table(binding: &Binding) -> Table {
    let row = |place: &Place| Row {
        layer: format!("`{}` in {}", place.label, place.file.as_ref().map_or("the Application", RepoPath::as_str)),
        value: hide_logins(place.now.as_deref().unwrap_or("(not set)")),
        wins: true,
    };
    Table {
        key: "version".to_owned(),
        key_origin: "where the chart is pinned",
        rows: binding.places.iter().map(row).collect(),
    }
}
