//! Sends requests to ports on the private loopback. It follows no redirect, and cuts endless answers off.

use std::collections::HashMap;
use std::error::Error;
use std::io;
use std::net::Ipv4Addr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use bytes::Bytes;
use ecg_evidence::Response;
use http_body_util::{BodyExt, Full};
use hyper::body::Body;
use hyper::client::conn::http1::{Builder, SendRequest};
use hyper::header::{CONNECTION, CONTENT_TYPE};
use hyper::{HeaderMap, StatusCode};
use hyper_util::rt::TokioIo;
use tokio::time::{Instant, timeout, timeout_at};

pub type Message = hyper::Request<Full<Bytes>>;

/// Well below the time after which any server closes an idle connection.
const IDLE: Duration = Duration::from_millis(500);
const STREAM: Duration = Duration::from_millis(100);

#[derive(Clone, Copy)]
pub struct Limits {
    pub head: Duration,
    pub body: Duration,
    pub bytes: usize,
}

impl Limits {
    pub const CASE: Self = Self { head: Duration::from_secs(10), body: Duration::from_secs(1), bytes: 1 << 20 };

    pub const fn wide(time: Duration) -> Self {
        Self { head: time, body: time, bytes: 64 << 20 }
    }
}

pub struct Answer {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
    pub is_cut: bool,
}

pub enum Silence {
    Unreachable(io::Error),
    Closed(hyper::Error),
    Late(Duration),
}

pub struct Connection {
    port: u16,
    sender: SendRequest<Full<Bytes>>,
    /// A second handle, to look at the socket without waiting for the runtime.
    socket: std::net::TcpStream,
    used: Instant,
    /// Whether its last request had a body.
    carried: bool,
}

#[derive(Default)]
struct Port {
    idle: Vec<Connection>,
    /// Whether its server was seen to take a body that it had left unread for the start of the next request.
    is_careless: bool,
}

#[derive(Clone, Default)]
pub struct Client {
    ports: Arc<Mutex<HashMap<u16, Port>>>,
}

impl Answer {
    /// Whether it is what a server says to a first line that it cannot read.
    fn is_garbled(&self) -> bool {
        let closes = self.headers.get(CONNECTION).is_some_and(|it| it.as_bytes().eq_ignore_ascii_case(b"close"));
        closes && matches!(self.status.as_u16(), 400 | 414 | 501 | 505)
    }
}

impl Connection {
    pub async fn open(port: u16) -> Result<Self, Silence> {
        let open = async {
            let stream = tokio::net::TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await?;
            stream.set_nodelay(true)?;
            let socket = stream.into_std()?;
            let stream = TokioIo::new(tokio::net::TcpStream::from_std(socket.try_clone()?)?);
            // Some servers match the names of headers by their case.
            let (sender, driver) =
                Builder::new().title_case_headers(true).handshake(stream).await.map_err(io::Error::other)?;
            tokio::spawn(driver);
            Ok(Self { port, sender, socket, used: Instant::now(), carried: false })
        };
        let time = Limits::CASE.head;
        timeout(time, open).await.map_err(|_| Silence::Late(time))?.map_err(Silence::Unreachable)
    }

    fn is_sound(&self) -> bool {
        self.used.elapsed() < IDLE
            && !self.sender.is_closed()
            && self.socket.peek(&mut [0]).is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock)
    }

    /// A server that writes its head and body apart would otherwise wait 40 ms for the head's acknowledgement.
    fn acknowledge(&self) {
        #[cfg(target_os = "linux")]
        {
            let (socket, on) = (std::os::fd::AsRawFd::as_raw_fd(&self.socket), 1 as libc::c_int);
            let size = size_of_val(&on) as libc::socklen_t;
            // SAFETY: the socket is open, and the pointer and size are those of `on`.
            unsafe { libc::setsockopt(socket, libc::IPPROTO_TCP, libc::TCP_QUICKACK, (&raw const on).cast(), size) };
        }
    }
}

impl Client {
    pub fn forget(&self) {
        self.ports().values_mut().for_each(|port| port.idle.clear());
    }

    fn ports(&self) -> MutexGuard<'_, HashMap<u16, Port>> {
        self.ports.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn distrust(&self, port: u16) {
        self.ports().insert(port, Port { idle: Vec::new(), is_careless: true });
    }

    fn kept(&self, port: u16) -> Option<Connection> {
        let mut ports = self.ports();
        let kept = &mut ports.get_mut(&port)?.idle;
        std::iter::from_fn(|| kept.pop()).find(Connection::is_sound)
    }

    /// When a kept connection closes, nobody can tell whether the server heard the request, so it is sent again.
    /// If it must be heard `once` and may change something, it gets a new connection from the start.
    pub async fn send(&self, port: u16, message: &Message, limits: Limits, once: bool) -> Result<Answer, Silence> {
        let may_repeat = !once || message.method().is_safe();
        if let Some(connection) = self.kept(port).filter(|it| may_repeat && !(once && it.carried)) {
            let carried = connection.carried;
            match self.send_on(connection, message, limits).await {
                Err(Silence::Closed(error)) if carried && error.is_parse() => self.distrust(port),
                Ok(answer) if carried && answer.is_garbled() => self.distrust(port),
                Err(Silence::Closed(_)) => {}
                result => return result,
            }
        }
        self.send_on(Connection::open(port).await?, message, limits).await
    }

    pub async fn send_on(&self, mut on: Connection, message: &Message, limits: Limits) -> Result<Answer, Silence> {
        let head = async {
            on.sender.ready().await?;
            on.sender.send_request(message.clone()).await
        };
        let head = timeout(limits.head, head).await.map_err(|_| Silence::Late(limits.head))?;
        let (head, mut rest) = head.map_err(Silence::Closed)?.into_parts();
        on.acknowledge();
        let is_stream =
            head.headers.get(CONTENT_TYPE).is_some_and(|it| it.as_bytes().starts_with(b"text/event-stream"));
        let until = Instant::now() + if is_stream { STREAM } else { limits.body };
        let mut body = Vec::new();
        let is_cut = loop {
            match timeout_at(until, rest.frame()).await {
                Ok(None) => break false,
                Ok(Some(Ok(frame))) => body.extend_from_slice(frame.data_ref().map_or(&[][..], |it| &it[..])),
                _ => break true,
            }
            if body.len() > limits.bytes || Instant::now() > until {
                body.truncate(limits.bytes);
                break true;
            }
        };
        // After an error many servers close without saying so.
        if !is_cut && (200..500).contains(&head.status.as_u16()) {
            on.used = Instant::now();
            on.carried = message.body().size_hint().lower() > 0;
            let mut ports = self.ports();
            let port = ports.entry(on.port).or_default();
            if !(on.carried && port.is_careless) {
                port.idle.push(on);
            }
        }
        Ok(Answer { status: head.status, headers: head.headers, body, is_cut })
    }
}

pub fn response_of(sent: &str, result: Result<Answer, Silence>) -> Response {
    let response = Response { sent: sent.into(), ..Response::default() };
    let text = match result {
        Ok(Answer { status, headers, body, is_cut }) => {
            let headers =
                headers.iter().map(|(name, it)| (name.to_string(), String::from_utf8_lossy(it.as_ref()).into()));
            let text = String::from_utf8(body).unwrap_or_else(|it| String::from_utf8_lossy(it.as_bytes()).into());
            return Response { status: status.as_u16(), headers: headers.collect(), text, is_cut, ..response };
        }
        Err(Silence::Unreachable(error)) => format!("cannot connect: {}", error.kind()),
        Err(Silence::Closed(error)) if error.is_parse() => {
            format!("the answer is not HTTP: {}", error.source().unwrap_or(&error))
        }
        Err(Silence::Closed(_)) => "the connection was closed without an answer".into(),
        Err(Silence::Late(time)) => format!("no answer came within {} s", time.as_secs_f32()),
    };
    Response { text, ..response }
}

/// A plain GET on a connection of its own, for readiness and schemas.
pub async fn fetch(port: u16, path: &str, time: Duration) -> Response {
    let message = hyper::Request::get(path).header("host", format!("127.0.0.1:{port}")).header("accept", "*/*");
    match message.body(Full::default()) {
        Ok(message) => response_of(path, Client::default().send(port, &message, Limits::wide(time), true).await),
        Err(error) => Response { text: format!("`{path}` is not a path: {error}"), ..Response::default() },
    }
}
