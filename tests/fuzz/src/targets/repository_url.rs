//! An input is a line with any URL, a line with a password, and a line with a path.

use crate::model::{RepoUrl, argo_cd_form, hide_logins};

pub fn check(input: &str) {
    let [any, password, path, _] = crate::fields(input);
    let url = RepoUrl::new(any);
    assert_eq!(url.expose(), any.trim());
    let _ = (url.to_string(), url.transport(), url.has_unescaped_login(), argo_cd_form(any), hide_logins(input));

    let secret = "S3CRET";
    if !input.contains(secret) {
        let spelled = format!("https://deploy:{secret}{password}{secret}@git.example/config.git");
        for shown in [RepoUrl::new(&spelled).to_string(), hide_logins(&format!("cannot fetch {spelled}: no route"))] {
            assert!(!shown.contains(secret), "{shown}");
        }
    }
    if path.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"/-_~".contains(&byte)) && !path.ends_with('/') {
        let id = |url: String| RepoUrl::new(&url).id().clone();
        let wanted = id(format!("https://git.example/{path}"));
        assert_eq!(id(format!("git@GIT.example:{path}.git")), wanted);
        assert_eq!(id(format!("ssh://git@git.example:2222/{}/", path.to_uppercase())), wanted);
        assert_ne!(id(format!("https://git.example/{path}x")), wanted);
    }
}
