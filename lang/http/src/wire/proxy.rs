//! Stands between services: notes their calls, and troubles the one that a case names.

use std::collections::HashMap;
use std::io;
use std::net::Ipv4Addr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use bytes::Bytes;
use ecg_evidence::{InnerCall, Interference, Name, Trouble};
use futures_util::future::BoxFuture;
use http_body_util::{BodyExt, Full, Limited};
use hyper::StatusCode;
use hyper::body::Incoming;
use hyper::header::{CONNECTION, CONTENT_TYPE, EXPECT, HeaderValue, TRANSFER_ENCODING};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::task::JoinHandle;

use super::client::{Client, Limits, Message};
use super::strays::Strays;
use crate::schema::JSON;
use crate::settings::{Canned, Settings};

const LIMITS: Limits = Limits::wide(Duration::from_secs(60));
const CALLS_KEPT: usize = 100;

/// An error closes the connection.
pub(super) type Reply = io::Result<hyper::Response<Full<Bytes>>>;
pub(super) type Handler = Arc<dyn Fn(hyper::Request<Incoming>) -> BoxFuture<'static, Reply> + Send + Sync>;

#[derive(Clone)]
pub struct Proxies {
    pub(super) canned: Arc<[Canned]>,
    client: Client,
    watch: Arc<Mutex<Watch>>,
    strays: Arc<Mutex<Strays>>,
}

/// What passes during one request.
#[derive(Default)]
struct Watch {
    /// Counts requests, so that a late answer is not noted for the wrong one.
    round: u64,
    fault: Option<Interference>,
    counts: HashMap<Name, usize>,
    calls: Vec<InnerCall>,
    blocked: Vec<String>,
    troubled: Option<JoinHandle<()>>,
}

impl Proxies {
    pub fn new(settings: &Settings) -> Self {
        Self {
            canned: settings.outside.clone().into(),
            client: Client::default(),
            watch: Arc::default(),
            strays: Arc::default(),
        }
    }

    /// The port at which `caller` reaches the `callee` that listens on `port`. It must be called in the runtime.
    pub fn between(&self, caller: &str, callee: &str, port: u16) -> io::Result<u16> {
        let (proxies, caller, callee) = (self.clone(), Name::from(caller), Name::from(callee));
        listen(Arc::new(move |request| Box::pin(proxies.clone().relay(caller, callee, port, request))))
    }

    fn watch(&self) -> MutexGuard<'_, Watch> {
        self.watch.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn strays(&self) -> MutexGuard<'_, Strays> {
        self.strays.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A service's log tells of the outside calls that ignore the proxy.
    pub fn follow(&self, log: Arc<std::fs::File>) {
        self.strays().add(log);
    }

    pub(super) fn begin(&self, fault: Option<Interference>) {
        self.strays().begin();
        let mut watch = self.watch();
        *watch = Watch { round: watch.round + 1, fault, ..Watch::default() };
    }

    /// The calls and the blocked hosts since `begin`. A troubled call is waited for, lest it land in a later step.
    pub(super) async fn end(&self, patience: Duration) -> (Vec<InnerCall>, Vec<String>) {
        let troubled = self.watch().troubled.take();
        if let Some(troubled) = troubled {
            let _ = tokio::time::timeout(patience, troubled).await;
        }
        self.strays().hosts().into_iter().for_each(|host| self.note_blocked(host));
        let mut watch = self.watch();
        let next = Watch { round: watch.round + 1, ..Watch::default() };
        let seen = std::mem::replace(&mut *watch, next);
        (seen.calls, seen.blocked)
    }

    pub(super) fn note(&self, call: InnerCall) {
        let mut watch = self.watch();
        if watch.calls.len() < CALLS_KEPT {
            watch.calls.push(call);
        }
    }

    pub(super) fn note_blocked(&self, host: String) {
        let mut watch = self.watch();
        if watch.blocked.len() < CALLS_KEPT && !watch.blocked.contains(&host) {
            watch.blocked.push(host);
        }
    }

    async fn relay(self, caller: Name, callee: Name, port: u16, request: hyper::Request<Incoming>) -> Reply {
        let message = gather(request).await?;
        let (round, place, trouble) = {
            let mut watch = self.watch();
            let count = *watch.counts.entry(callee).and_modify(|count| *count += 1).or_insert(1);
            let fault = watch.fault.filter(|it| it.callee == callee && usize::from(it.call) == count);
            (watch.round, watch.calls.len(), fault.map(|it| it.trouble))
        };
        let request = format!("{} {}", message.method(), message.uri().path());
        self.note(InnerCall { caller, callee, request, status: 0, trouble });
        // A task of its own goes on when the caller gives up, as a call on a real network would.
        let (proxies, (sender, receiver)) = (self.clone(), tokio::sync::oneshot::channel());
        let task = tokio::spawn(async move {
            let reply = proxies.deliver(port, &message, trouble).await;
            let mut watch = proxies.watch();
            if watch.round == round
                && let (Some(call), Ok(reply)) = (watch.calls.get_mut(place), &reply)
            {
                call.status = reply.status().as_u16();
            }
            let _ = sender.send(if trouble == Some(Trouble::LoseAnswer) { closed() } else { reply });
        });
        if trouble.is_some() {
            self.watch().troubled = Some(task);
        }
        receiver.await.map_err(io::Error::other)?
    }

    async fn deliver(&self, port: u16, message: &Message, trouble: Option<Trouble>) -> Reply {
        match trouble {
            Some(Trouble::Drop) => return closed(),
            Some(Trouble::Fail) => return Ok(reply(StatusCode::SERVICE_UNAVAILABLE, r#"{"error": "unavailable"}"#)),
            Some(Trouble::Delay(milliseconds)) => tokio::time::sleep(Duration::from_millis(milliseconds.into())).await,
            _ => {}
        }
        let first = self.forward(port, message).await;
        if trouble == Some(Trouble::Duplicate) {
            let _ = self.forward(port, message).await;
        }
        first
    }

    pub(super) async fn forward(&self, port: u16, message: &Message) -> Reply {
        let Ok(mut answer) = self.client.send(port, message, LIMITS, true).await else { return closed() };
        if answer.is_cut {
            return closed();
        }
        answer.headers.remove(CONNECTION);
        answer.headers.remove(TRANSFER_ENCODING);
        let mut reply = hyper::Response::new(Full::from(answer.body));
        (*reply.status_mut(), *reply.headers_mut()) = (answer.status, answer.headers);
        Ok(reply)
    }
}

pub(super) async fn gather(request: hyper::Request<Incoming>) -> io::Result<Message> {
    let (mut head, body) = request.into_parts();
    let body = Limited::new(body, LIMITS.bytes).collect().await.map_err(io::Error::other)?.to_bytes();
    for name in [CONNECTION, EXPECT, TRANSFER_ENCODING] {
        head.headers.remove(name);
    }
    Ok(Message::from_parts(head, Full::new(body)))
}

pub(super) fn closed() -> Reply {
    Err(io::ErrorKind::ConnectionAborted.into())
}

pub(super) fn reply(status: StatusCode, body: &str) -> hyper::Response<Full<Bytes>> {
    let is_json = serde_json::from_str::<serde::de::IgnoredAny>(body).is_ok();
    let mut reply = hyper::Response::new(Full::from(body.to_owned()));
    *reply.status_mut() = status;
    reply.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(if is_json { JSON } else { "text/plain" }));
    reply
}

pub(super) fn listen(handler: Handler) -> io::Result<u16> {
    let listener = std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    listener.set_nonblocking(true)?;
    let port = listener.local_addr()?.port();
    let listener = tokio::net::TcpListener::from_std(listener)?;
    tokio::spawn(async move {
        loop {
            match listener.accept().await {
                Ok((stream, _)) => {
                    let _ = stream.set_nodelay(true);
                    serve(TokioIo::new(stream), handler.clone());
                }
                // Out of files, most likely, until some connection closes.
                Err(_) => tokio::time::sleep(Duration::from_millis(10)).await,
            }
        }
    });
    Ok(port)
}

pub(super) fn serve(stream: impl hyper::rt::Read + hyper::rt::Write + Unpin + Send + 'static, handler: Handler) {
    let service = service_fn(move |request| handler(request));
    let mut server = http1::Builder::new();
    server.preserve_header_case(true).title_case_headers(true).half_close(true);
    tokio::spawn(server.serve_connection(stream, service).with_upgrades());
}
