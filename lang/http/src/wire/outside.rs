//! Takes a service's calls to outside hosts. Each gets a canned answer or is refused and named: none is passed on.

use std::io;
use std::sync::Arc;

use ecg_evidence::{InnerCall, Name};
use globset::Glob;
use hyper::body::Incoming;
use hyper::header::HOST;
use hyper::http::uri::Authority;
use hyper::{Method, StatusCode};

use super::proxy::{Handler, Proxies, Reply, closed, gather, listen, reply, serve};
use crate::settings::Canned;

impl Proxies {
    /// The variables that send `caller`'s outside calls here. It must be called in the runtime.
    pub fn outside(&self, caller: &str) -> io::Result<Vec<(String, String)>> {
        let url = format!("http://127.0.0.1:{}", listen(self.gate(caller.into()))?);
        let variables = [("http_proxy", &*url), ("https_proxy", &*url), ("no_proxy", "127.0.0.1,localhost,::1")];
        let both =
            variables.into_iter().flat_map(|(name, it)| [(name.into(), it.into()), (name.to_uppercase(), it.into())]);
        Ok(both.chain([("NODE_USE_ENV_PROXY".into(), "1".into())]).collect())
    }

    fn gate(&self, caller: Name) -> Handler {
        let proxies = self.clone();
        Arc::new(move |request| Box::pin(proxies.clone().answer(caller, request)))
    }

    async fn answer(self, caller: Name, request: hyper::Request<Incoming>) -> Reply {
        let named = || request.headers().get(HOST)?.to_str().ok()?.parse::<Authority>().ok();
        let Some(address) = request.uri().authority().cloned().or_else(named) else { return closed() };
        let (host, port) = (address.host().to_ascii_lowercase(), address.port_u16().unwrap_or(80));
        let is_local = matches!(host.as_str(), "127.0.0.1" | "localhost");
        let canned = || self.canned.iter().filter(|it| matches(&it.host, &host) || it.host == format!("{host}:{port}"));
        if request.method() == Method::CONNECT {
            // Some clients tunnel plain HTTP too. TLS would need a certificate that the service trusts.
            if port == 443 || !(is_local || canned().next().is_some()) {
                self.note_blocked(host);
                return Ok(reply(StatusCode::FORBIDDEN, ""));
            }
            let gate = self.gate(caller);
            tokio::spawn(async move { hyper::upgrade::on(request).await.map(|tunnel| serve(tunnel, gate)) });
            return Ok(hyper::Response::default());
        }
        let mut message = gather(request).await?;
        // Not every client heeds NO_PROXY.
        if is_local {
            *message.uri_mut() = message.uri().path_and_query().cloned().map(Into::into).unwrap_or_default();
            return self.forward(port, &message).await;
        }
        let (method, path) = (message.method().as_str(), message.uri().path());
        let Some(found) = canned().find(|it| applies(it, method, path)) else {
            self.note_blocked(host);
            return closed();
        };
        let status = StatusCode::from_u16(found.status.unwrap_or(200)).map_err(io::Error::other)?;
        let (callee, request) = (found.host.as_str().into(), format!("{method} {path}"));
        self.note(InnerCall { caller, callee, request, status: status.as_u16(), trouble: None });
        Ok(reply(status, &found.body))
    }
}

fn applies(canned: &Canned, method: &str, path: &str) -> bool {
    let Some(when) = &canned.when else { return true };
    when.split_once(' ').is_some_and(|(wanted, glob)| wanted == method && matches(glob.trim(), path))
}

fn matches(glob: &str, text: &str) -> bool {
    glob == text
        || glob.contains(['*', '?', '[', '{']) && Glob::new(glob).is_ok_and(|it| it.compile_matcher().is_match(text))
}
