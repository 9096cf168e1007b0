//! The Applications of manifest files as they are now: a file may be edited, or added, while a run is under way.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use super::files::Files;
use super::inventory::RulesFrom;
use super::journal::Journal;
use crate::model::AppId;
use crate::net::lock;
use crate::rules::{Resource, TrackedApp};

struct State {
    /// With their rules. The manifests of two clusters may share an id.
    by_file: HashMap<PathBuf, HashMap<AppId, Vec<Arc<TrackedApp>>>>,
    /// `None` if rules come from annotations.
    resources: Option<Vec<Arc<Resource>>>,
}

pub struct LiveFiles {
    files: Arc<Files>,
    state: Mutex<State>,
    pub journal: Arc<Journal>,
}

impl State {
    fn with_rules(&self, tracked: &Arc<TrackedApp>) -> Arc<TrackedApp> {
        self.resources.as_ref().map_or_else(|| tracked.clone(), |resources| Arc::new(tracked.under(resources)))
    }

    fn add(&mut self, tracked: Arc<TrackedApp>) {
        let Some(origin) = &tracked.origin else { return };
        self.by_file.entry(origin.file.clone()).or_default().entry(tracked.id.clone()).or_default().push(tracked);
    }

    /// Gives whether the file's resources have changed.
    fn replace_resources(&mut self, file: &Path, new: Vec<Arc<Resource>>) -> bool {
        let Some(resources) = &mut self.resources else { return false };
        let is_in_file = |one: &Arc<Resource>| one.origin.as_ref().is_some_and(|origin| origin.file == file);
        let gist = |one: &Arc<Resource>| (one.id.clone(), one.fingerprint);
        if resources.iter().filter(|one| is_in_file(one)).map(gist).eq(new.iter().map(gist)) {
            return false;
        }
        let position = resources.iter().position(is_in_file).unwrap_or(resources.len());
        resources.retain(|one| !is_in_file(one));
        resources.splice(position..position, new);
        true
    }
}

impl LiveFiles {
    /// With the Applications as they were first read, and the resources that give their rules.
    pub fn new(files: Arc<Files>, rules_from: RulesFrom) -> (Self, Vec<Arc<TrackedApp>>, Vec<Arc<Resource>>) {
        let resources = (rules_from == RulesFrom::Resources).then(|| files.resources.clone());
        let mut state = State { by_file: HashMap::new(), resources: resources.clone() };
        let everyone: Vec<_> = files.applications.iter().map(|tracked| state.with_rules(tracked)).collect();
        for tracked in &everyone {
            state.add(tracked.clone());
        }
        (Self { files, state: Mutex::new(state), journal: Arc::default() }, everyone, resources.unwrap_or_default())
    }

    /// It may stand at another place in its file by now.
    pub fn get(&self, planned: &TrackedApp) -> Option<Arc<TrackedApp>> {
        let state = lock(&self.state);
        match state.by_file.get(&planned.origin.as_ref()?.file)?.get(&planned.id)?.as_slice() {
            [only] => Some(only.clone()),
            several => several.iter().find(|one| one.origin == planned.origin).cloned(),
        }
    }

    /// Reads its file anew, if that has changed.
    pub fn reload(&self, planned: &TrackedApp) -> Option<Arc<TrackedApp>> {
        self.reload_file(&planned.origin.as_ref()?.file);
        self.get(planned)
    }

    /// Reads the files that have changed, and those that are new.
    pub fn reload_all(&self) {
        let known = lock(&self.files.stamps).files();
        for file in known {
            self.reload_file(&file);
        }
        for file in self.files.present() {
            let state = &mut *lock(&self.state);
            if lock(&self.files.stamps).add(&file) {
                self.take_in(state, &file);
            }
        }
    }

    fn reload_file(&self, file: &Path) {
        let state = &mut *lock(&self.state);
        if lock(&self.files.stamps).renew(file) {
            self.take_in(state, file);
        }
    }

    /// As for a new run, a file that cannot be read holds nothing.
    fn take_in(&self, state: &mut State, file: &Path) {
        let Files { mut applications, resources, .. } = self.files.read_again(file);
        let mut before: Vec<_> =
            state.by_file.remove(file).into_iter().flat_map(HashMap::into_values).flatten().collect();
        if state.replace_resources(file, resources) {
            let others: Vec<_> = state.by_file.drain().flat_map(|(_, own)| own.into_values()).flatten().collect();
            before.extend(others.iter().cloned());
            applications.extend(others);
        }
        let before: HashMap<_, _> = before.iter().map(|tracked| (tracked.key(), tracked)).collect();
        for tracked in &applications {
            let tracked = state.with_rules(tracked);
            if !before.get(&tracked.key()).is_some_and(|old| old.has_same_rules_and_sources(&tracked)) {
                self.journal.add(&tracked);
            }
            state.add(tracked);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::ANNOTATION_PREFIX;

    fn application(name: &str) -> String {
        format!(
            "---\nkind: Application\nmetadata: {{name: {name}}}\nspec: {{source: {{repoURL: 'https://git.example/c', path: a}}}}\n"
        )
    }

    fn changed(live: &LiveFiles) -> Vec<String> {
        live.reload_all();
        live.journal.after(0).iter().map(|tracked| tracked.id.name.to_string()).collect()
    }

    fn start(folder: &Path, rules_from: RulesFrom) -> (LiveFiles, Vec<Arc<TrackedApp>>) {
        let (live, everyone, _) = LiveFiles::new(Files::read(&[folder.into()], "argocd").unwrap().into(), rules_from);
        (live, everyone)
    }

    #[test]
    fn files_may_be_edited_added_and_removed() {
        let folder = tempfile::tempdir().unwrap();
        let path = |name: &str| folder.path().join(name);
        std::fs::write(path("a.yaml"), application("shop")).unwrap();
        let (live, everyone) = start(folder.path(), RulesFrom::Annotations);
        assert_eq!(changed(&live), [""; 0]);

        std::fs::write(path("a.yaml"), application("shop") + &application("blog")).unwrap();
        std::fs::write(path("b.yaml"), application("wiki")).unwrap();
        assert_eq!(changed(&live), ["blog", "wiki"]);

        std::fs::write(path("a.yaml"), "---\nkind: Namespace\n".to_owned() + &application("shop")).unwrap();
        assert_eq!(live.reload(&everyone[0]).unwrap().in_file().unwrap().document, 1);
        std::fs::remove_file(path("a.yaml")).unwrap();
        assert!(live.reload(&everyone[0]).is_none());
    }

    #[test]
    fn a_pause_on_a_resource_reaches_the_applications_of_other_files() {
        let folder = tempfile::tempdir().unwrap();
        let write_resource = |annotations: &str| {
            let spec = "{applicationRefs: [{namePattern: shop, images: [{alias: web, imageName: reg.example/web}]}]}";
            let text =
                format!("kind: ImageUpdater\nmetadata: {{name: all, annotations: {{{annotations}}}}}\nspec: {spec}\n");
            std::fs::write(folder.path().join("rules.yaml"), text).unwrap();
        };
        write_resource("");
        std::fs::write(folder.path().join("a.yaml"), application("shop") + &application("blog")).unwrap();
        let (live, everyone) = start(folder.path(), RulesFrom::Resources);
        write_resource(&format!("{ANNOTATION_PREFIX}paused: 'true'"));
        assert_eq!(changed(&live), ["shop"]);
        let holds = |tracked: &TrackedApp| tracked.holds_in_force(jiff::Timestamp::UNIX_EPOCH);
        assert_eq!([holds(&everyone[0]), holds(&live.get(&everyone[0]).unwrap())], [0, 1]);
    }
}
