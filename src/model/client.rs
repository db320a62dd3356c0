//! HTTP clients, made when first needed.

use std::time::Duration;

use reqwest::{Certificate, Client, redirect};
use url::Url;

use crate::types::problem::Problem;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);

/// Files of further certificate authorities, under the names that OpenSSL, Python, curl and Node use.
const AUTHORITY_FILES: [&str; 4] = ["SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS"];

/// The variables that can send a plain request through a proxy.
const PLAIN_PROXIES: [&str; 4] = ["HTTP_PROXY", "http_proxy", "ALL_PROXY", "all_proxy"];

/// Reading the system's certificates takes longer than a whole local call, so plain HTTP has a client without them.
#[derive(Default)]
pub struct Clients {
    plain: Option<Client>,
    secure: Option<Client>,
}

impl Clients {
    pub fn for_url(&mut self, url: &Url) -> Result<Client, Problem> {
        let secure_proxy = |name: &&str| std::env::var(name).is_ok_and(|proxy| proxy.starts_with("https:"));
        let secure = url.scheme() == "https" || PLAIN_PROXIES.iter().any(secure_proxy);
        match if secure { &mut self.secure } else { &mut self.plain } {
            Some(client) => Ok(client.clone()),
            empty => Ok(empty.insert(build(secure)?).clone()),
        }
    }
}

fn build(secure: bool) -> Result<Client, Problem> {
    let builder = Client::builder()
        .user_agent(concat!("omni/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(CONNECT_TIMEOUT)
        // A redirect would carry the key, and the conversation, to a place that nobody configured.
        .redirect(redirect::Policy::none());
    let builder = if secure { builder.tls_certs_merge(private_authorities()) } else { builder.tls_certs_only([]) };
    builder.build().map_err(|error| {
        Problem::new(format!("cannot set up HTTPS: {:#}", anyhow::Error::from(error)))
            .fix("install the system's CA certificates, or point SSL_CERT_FILE at a PEM file of them")
    })
}

/// A variable left over from another tool must not stop a run, so a file that cannot be read is passed over.
fn private_authorities() -> impl Iterator<Item = Certificate> {
    let read = |name| Certificate::from_pem_bundle(&std::fs::read(std::env::var_os(name)?).ok()?).ok();
    AUTHORITY_FILES.into_iter().filter_map(read).flatten()
}
