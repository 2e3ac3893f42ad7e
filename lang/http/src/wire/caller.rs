//! Sends requests as an identity: logging in, logging in again, and turns.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use ecg_evidence::{Response, Symbol, Turn};
use serde_json::Value as Json;

use super::client::{Client, Limits, Message, response_of};
use super::identity::{Credentials, Session, redact_header};
use super::request;
use crate::schema::Prepared;
use crate::settings::{Kind, Request, Settings};

/// Logins are often slow on purpose, so an operation that refuses even new credentials is believed for this long.
const BELIEF: Duration = Duration::from_secs(5);

/// An identity's place among the sessions. `None` is nobody.
pub type Who = Option<usize>;

pub struct Caller {
    pub client: Client,
    /// Whether an identity was changed for good, so that only the seed data brings it back.
    pub is_spent: bool,
    ports: BTreeMap<String, u16>,
    usual_service: String,
    sessions: Vec<Session>,
}

impl Caller {
    pub fn new(settings: &Settings, ports: BTreeMap<String, u16>) -> Self {
        let usual = settings.services.iter().find(|service| service.kind == Kind::Http);
        Self {
            client: Client::default(),
            is_spent: false,
            ports,
            usual_service: usual.map(|service| service.name.clone()).unwrap_or_default(),
            sessions: settings.identities.iter().cloned().map(Session::new).collect(),
        }
    }

    pub fn who(&self, name: Option<&str>) -> Result<Who, String> {
        let find = |name| self.sessions.iter().position(|session| session.identity.name == name);
        name.map(|name| find(name).ok_or_else(|| format!("ecg.ron has no identity `{name}`"))).transpose()
    }

    /// Drops the credentials of those who took a turn, or of `everyone`.
    pub fn renew(&mut self, everyone: bool) {
        for session in self.sessions.iter_mut().filter(|session| everyone || session.has_turned) {
            (session.credentials, session.has_turned) = (None, false);
        }
    }

    pub fn forget(&mut self) {
        self.client.forget();
        self.renew(true);
        self.is_spent = false;
        self.sessions.iter_mut().for_each(|session| session.has_worked = false);
    }

    pub fn message(&self, request: &Prepared, who: Who) -> Option<(u16, Message)> {
        let port = *self.ports.get(&request.service)?;
        Some((port, request::message(request, port, who.and_then(|at| self.sessions[at].credentials.as_ref()))?))
    }

    async fn send(&self, request: &Request, login: &Json, with: Option<&Credentials>) -> Result<Response, String> {
        let prepared = request::of_setting(request, &self.usual_service, login)?;
        let port = *self.ports.get(&prepared.service).ok_or_else(|| format!("`{}` is no service", prepared.service))?;
        let message = request::message(&prepared, port, with);
        let message = message.ok_or_else(|| format!("`{}` is not a valid request", request.send))?;
        let limits = Limits::wide(Duration::from_secs(30));
        Ok(response_of(&prepared.target, self.client.send(port, &message, limits, true).await))
    }

    pub async fn log_in_all(&mut self) -> Result<(), String> {
        for at in 0..self.sessions.len() {
            self.log_in(Some(at)).await?;
        }
        Ok(())
    }

    /// Does nothing if it has credentials.
    pub async fn log_in(&mut self, who: Who) -> Result<(), String> {
        let Some(at) = who.filter(|at| self.sessions[*at].credentials.is_none()) else { return Ok(()) };
        let result = self.new_credentials(at).await;
        let session = &mut self.sessions[at];
        result.and_then(|credentials| session.open(credentials)).map_err(|why| {
            // A case may have changed its password, or deleted it.
            self.is_spent |= session.has_worked;
            format!("`{}` cannot log in: {why}", session.identity.name)
        })
    }

    async fn new_credentials(&self, at: usize) -> Result<Credentials, String> {
        let (mut credentials, requests) = (Credentials::default(), &self.sessions[at].identity.login);
        for (place, request) in requests.iter().enumerate() {
            let response = self.send(request, &credentials.answer, Some(&credentials)).await?;
            if place + 1 == requests.len() {
                accepted(request, &response)?;
            }
            credentials.learn(&response);
        }
        Ok(credentials)
    }

    /// After a 401: gets new credentials, if they might change the answer.
    pub async fn log_in_again(&mut self, who: Who, operation: Option<Symbol>) -> Result<bool, String> {
        let Some(session) = who.map(|at| &mut self.sessions[at]) else { return Ok(false) };
        let is_believed = operation.and_then(|it| session.refusals.get(&it)).is_some_and(|at| at.elapsed() < BELIEF);
        if session.has_turned || session.identity.login.is_empty() || is_believed {
            return Ok(false);
        }
        session.credentials = None;
        self.log_in(who).await.map(|()| true)
    }

    pub fn believe_refusal(&mut self, who: Who, operation: Symbol) {
        if let Some(at) = who {
            self.sessions[at].refusals.insert(operation, Instant::now());
        }
    }

    /// Sends a request of ecg.ron. It is by and about `subject`, unless it names another sender.
    pub async fn ask(&mut self, request: &Request, subject: Who) -> Result<Response, String> {
        let who = self.who(request.identity.as_deref())?.or(subject);
        self.log_in(subject).await?;
        self.log_in(who).await?;
        let mut may_log_in = true;
        loop {
            let credentials = |who: Who| self.sessions[who?].credentials.as_ref();
            let login = credentials(subject.or(who)).map_or(&Json::Null, |it| &it.answer);
            let response = self.send(request, login, credentials(who)).await?;
            if response.status != 401 || !std::mem::take(&mut may_log_in) || !self.log_in_again(who, None).await? {
                return Ok(response);
            }
        }
    }

    pub async fn take_turn(&mut self, who: Who, turn: Turn) -> Result<(), String> {
        let at = who.ok_or("only an identity can log out or lose its role")?;
        let identity = &self.sessions[at].identity;
        let request = if turn == Turn::Logout { &identity.logout } else { &identity.demote };
        let request = request.clone().ok_or_else(|| format!("ecg.ron gives `{}` no such request", identity.name))?;
        let lasts = turn == Turn::Demotion || identity.login.is_empty();
        let response = self.ask(&request, who).await?;
        self.sessions[at].has_turned = true;
        accepted(&request, &response)?;
        self.is_spent |= lasts;
        Ok(())
    }

    pub fn redact(&self, text: &mut String) {
        self.sessions.iter().for_each(|session| session.redact(text));
    }

    pub fn redact_response(&self, response: &mut Response) {
        self.redact(&mut response.sent);
        self.redact(&mut response.text);
        response.calls.iter_mut().for_each(|call| self.redact(&mut call.request));
        for (name, value) in &mut response.headers {
            redact_header(name, value);
            if !matches!(name.as_str(), "content-length" | "content-type" | "date" | "server") {
                self.redact(value);
            }
        }
    }
}

/// A form's login ends in a redirect.
fn accepted(request: &Request, response: &Response) -> Result<(), String> {
    let text: String = response.text.chars().take(200).collect();
    match response.status {
        200..400 => Ok(()),
        0 => Err(format!("`{}` failed: {text}", request.send)),
        status => Err(format!("`{}` answered {status}: {text}", request.send)),
    }
}
