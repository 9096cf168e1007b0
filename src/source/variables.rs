//! Argo CD's build variables, as they are put into the entries of `valueFiles`.

use crate::model::{Application, Source};

pub(super) struct Variables<'a> {
    pub app: &'a Application,
    pub source: &'a Source,
    pub instance_name: &'a str,
    /// The commit or chart version.
    pub revision: &'a str,
}

impl Variables<'_> {
    /// `$NAME` and `${NAME}` become their value, or nothing if unknown; `$$` is one `$`.
    pub(super) fn substitute(&self, text: &str) -> String {
        let (mut out, mut rest) = (String::new(), text);
        while let Some((before, after)) = rest.split_once('$') {
            out.push_str(before);
            let word = after
                .find(|character: char| !character.is_ascii_alphanumeric() && character != '_')
                .unwrap_or(after.len());
            let (value, tail) = match after.strip_prefix('{').and_then(|braced| braced.split_once('}')) {
                Some((name, tail)) => (self.value(name), tail),
                None if word == 0 => ("$", after.strip_prefix('$').unwrap_or(after)),
                None => (self.value(&after[..word]), &after[word..]),
            };
            out.push_str(value);
            rest = tail;
        }
        out + rest
    }

    fn value(&self, name: &str) -> &str {
        let short = |length| self.revision.get(..length).unwrap_or(self.revision);
        match name.strip_prefix("ARGOCD_APP_").unwrap_or_default() {
            "NAME" => self.instance_name,
            "NAMESPACE" => &self.app.destination_namespace,
            "PROJECT_NAME" => &self.app.project,
            "REVISION" => self.revision,
            "REVISION_SHORT" => short(7),
            "REVISION_SHORT_8" => short(8),
            "SOURCE_REPO_URL" => self.source.url.expose(),
            "SOURCE_PATH" => self.source.path.as_deref().unwrap_or_default(),
            "SOURCE_TARGET_REVISION" => &self.source.revision,
            _ => "",
        }
    }
}
