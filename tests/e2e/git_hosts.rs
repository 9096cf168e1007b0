//! Certificates, proxies, redirects and limits of git hosts, over HTTP and SSH.
