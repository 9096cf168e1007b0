//! Why a request got no answer, and the kind of problem that this makes.

use std::error::Error as _;
use std::io;

use crate::model::{Code, Problem, ProblemKind};

/// No variant shows a URL, whose query may hold a secret.
#[derive(Debug, Clone, thiserror::Error)]
pub enum Error {
    #[error("no answer came in time")]
    ConnectTimeout,
    #[error("no answer came in time")]
    Timeout,
    #[error("its TLS certificate is not trusted ({0})")]
    Certificate(String),
    /// In the words of the system or a library.
    #[error("{1}")]
    Connection(ProblemKind, String),
    #[error("its answer is larger than {} MiB", .0 >> 20)]
    TooLarge(usize),
    #[error("{0}")]
    Setup(&'static str),
}

impl Error {
    pub fn kind(&self) -> ProblemKind {
        match self {
            Self::ConnectTimeout => ProblemKind::Unreachable,
            Self::Timeout => ProblemKind::Unavailable,
            Self::Connection(kind, _) => *kind,
            Self::Certificate(_) | Self::TooLarge(_) | Self::Setup(_) => ProblemKind::Invalid,
        }
    }
}

impl From<reqwest::Error> for Error {
    fn from(error: reqwest::Error) -> Self {
        if error.is_timeout() {
            return if error.is_connect() { Self::ConnectTimeout } else { Self::Timeout };
        }
        let error = error.without_url();
        let text = causes(&error).last().map_or_else(|| error.to_string(), ToString::to_string);
        // The errors of rustls and of the proxy's tunnel are wrapped out of reach of a downcast.
        if text.contains("peer certificate") {
            Self::Certificate(text)
        } else if text.contains("proxy authorization required") {
            Self::Connection(ProblemKind::Denied, text)
        } else {
            Self::Connection(connection_kind(&error), text)
        }
    }
}

fn causes(error: &reqwest::Error) -> impl Iterator<Item = &(dyn std::error::Error + 'static)> {
    std::iter::successors(error.source(), |&cause| cause.source())
}

fn connection_kind(error: &reqwest::Error) -> ProblemKind {
    use io::ErrorKind::{BrokenPipe, ConnectionAborted, ConnectionReset, InvalidData, UnexpectedEof};
    if error.is_builder() || error.is_redirect() {
        return ProblemKind::Invalid;
    }
    let outermost = causes(error).find_map(|cause| cause.downcast_ref::<io::Error>());
    let innermost = std::iter::successors(outermost, |outer| outer.get_ref()?.downcast_ref()).last();
    match innermost.map(io::Error::kind) {
        Some(BrokenPipe | ConnectionAborted | ConnectionReset | UnexpectedEof) => ProblemKind::Unavailable,
        // The two ends do not agree on TLS.
        Some(InvalidData) if error.is_request() => ProblemKind::Invalid,
        _ if error.is_connect() => ProblemKind::Unreachable,
        _ => ProblemKind::Unavailable,
    }
}

/// A cause and its kind, for a caller that knows the code and the remedy. Plain text becomes an invalid one.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{cause}")]
pub struct Failure {
    pub kind: ProblemKind,
    pub cause: String,
}

impl Failure {
    /// `context` goes before the cause.
    #[must_use]
    pub fn after(self, context: &str) -> Self {
        Self { kind: self.kind, cause: format!("{context}{}", self.cause) }
    }

    pub fn into_problem(self, code: Code, remedy: &str) -> Problem {
        code.problem(self.cause, remedy).of_kind(self.kind)
    }
}

impl From<String> for Failure {
    fn from(cause: String) -> Self {
        Self { kind: ProblemKind::Invalid, cause }
    }
}

impl From<&str> for Failure {
    fn from(cause: &str) -> Self {
        cause.to_owned().into()
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self { kind: error.kind(), cause: error.to_string() }
    }
}

impl From<Problem> for Failure {
    fn from(problem: Problem) -> Self {
        Self { kind: problem.kind, cause: problem.cause.to_string() }
    }
}

#[cfg(test)]
mod tests {
    use std::io::{Read, Write};
    use std::net::TcpListener;

    use super::*;

    async fn kind_at(url: String) -> ProblemKind {
        let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
        let answer = async { client.get(url).send().await?.bytes().await };
        Error::from(answer.await.unwrap_err()).kind()
    }

    /// Of a host that sends `answer` and closes the connection.
    async fn kind_of(scheme: &str, answer: &'static str) -> ProblemKind {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("{scheme}://{}/", listener.local_addr().unwrap());
        std::thread::spawn(move || {
            let (mut connection, _) = listener.accept().unwrap();
            let _ = connection.read(&mut [0; 8192]);
            let _ = connection.write_all(answer.as_bytes());
        });
        kind_at(url).await
    }

    #[tokio::test]
    async fn a_host_that_is_not_there_differs_from_one_that_breaks_off() {
        assert_eq!(kind_at("http://127.0.0.1:1/".into()).await, ProblemKind::Unreachable);
        for (scheme, answer, kind) in [
            ("http", "", ProblemKind::Unavailable),
            ("https", "", ProblemKind::Unavailable),
            ("http", "nonsense\r\n\r\n", ProblemKind::Unavailable),
            ("http", "HTTP/1.1 200 OK\r\ncontent-length: 9\r\n\r\ncut", ProblemKind::Unavailable),
            ("https", "HTTP/1.1 400 Bad Request\r\n\r\n", ProblemKind::Invalid),
        ] {
            assert_eq!(kind_of(scheme, answer).await, kind, "{scheme}: {answer}");
        }
    }
}
