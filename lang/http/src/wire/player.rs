//! Plays a case's steps.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use ecg_evidence::{
    Action, Case, Check, Expectation, Name, Observation, Outcome, Response, Sending, Step, Traffic, Trouble, Turn,
    Value,
};
use futures_util::future::{LocalBoxFuture, join_all};

use super::caller::{Caller, Who};
use super::client::{Connection, Limits, response_of};
use super::expectation::Judge;
use super::proxy::Proxies;
use super::request;
use crate::schema::{Prepared, Routes};
use crate::settings::{Request, Settings};

pub trait Supervise {
    /// It keeps its port and its data, and is ready when this ends.
    fn restart(&mut self, service: Name) -> LocalBoxFuture<'_, Result<(), String>>;
}

pub struct Player {
    routes: Routes,
    caller: Caller,
    proxies: Proxies,
    judge: Judge,
    /// Whether the last case restarted something, which may have lost its sessions.
    has_restarted: bool,
}

/// Why a case ends early.
enum Halt {
    /// A pick found nothing, or HTTP cannot say the request.
    Unsendable,
    Because(String),
}

impl From<String> for Halt {
    fn from(why: String) -> Self {
        Self::Because(why)
    }
}

fn sending(step: &Step) -> &Sending {
    static PLAIN: Sending = Sending { identity: None, together: false, fault: None, restart: None, after: None };
    step.twist().sending.as_ref().map_or(&PLAIN, |it| it)
}

impl Player {
    pub fn new(settings: &Settings, routes: Routes, ports: BTreeMap<String, u16>, proxies: Proxies) -> Self {
        Self { routes, caller: Caller::new(settings, ports), proxies, judge: Judge::default(), has_restarted: false }
    }

    pub fn set_routes(&mut self, routes: Routes) {
        self.routes = routes;
    }

    /// Drops connections and logins, after a reset.
    pub fn forget(&mut self) {
        self.caller.forget();
    }

    /// Whether an identity was changed for good, so that a reset must come before the next case.
    pub fn is_spent(&self) -> bool {
        self.caller.is_spent
    }

    /// Says which identity cannot log in, and why. Cases of such an identity are discarded.
    pub async fn log_in_all(&mut self) -> Result<(), String> {
        self.caller.log_in_all().await
    }

    /// Sends a request of ecg.ron.
    pub async fn ask(&mut self, request: &Request) -> Response {
        self.caller.renew(false);
        let mut response =
            self.caller.ask(request, None).await.unwrap_or_else(|text| Response { text, ..Response::default() });
        self.caller.redact_response(&mut response);
        response
    }

    /// A log without the identities' tokens and cookies.
    pub fn redact(&self, text: &str) -> String {
        let mut text = text.to_owned();
        self.caller.redact(&mut text);
        text
    }

    pub async fn play(&mut self, case: &Case, supervisor: &mut dyn Supervise) -> Observation {
        self.caller.renew(std::mem::take(&mut self.has_restarted));
        let (steps, expectation) = match case.steps.split_last() {
            Some((Step { action: Action::Check(Check::Answers(it)), .. }, steps)) => (steps, Some(&**it)),
            _ => (&case.steps[..], None),
        };
        let mut traffic = Traffic::default();
        let played = self.play_steps(steps, expectation, supervisor, &mut traffic.responses).await;
        let mut outcomes: Vec<_> =
            traffic.responses.iter().map(|it| Outcome::Returned(Value::Int(it.status.into()))).collect();
        match (played, expectation) {
            (Ok(()), None) => {}
            (Ok(()), Some(expectation)) => {
                let is_troubled = steps.iter().map(sending).any(|it| it.fault.is_some() || it.restart.is_some());
                let redact = |text: &str| {
                    let mut text = text.to_owned();
                    self.caller.redact(&mut text);
                    text
                };
                outcomes.push(self.judge.outcome(expectation, &traffic.responses, is_troubled, &redact));
            }
            (Err(halt), _) => {
                outcomes.push(Outcome::Discarded);
                if let Halt::Because(why) = halt {
                    traffic.logs.push(("ecg".into(), self.redact(&why)));
                }
            }
        }
        traffic.responses.iter_mut().for_each(|response| self.caller.redact_response(response));
        Observation { outcomes, traffic: Some(Box::new(traffic)), ..Observation::default() }
    }

    async fn play_steps(
        &mut self,
        steps: &[Step],
        expectation: Option<&Expectation>,
        supervisor: &mut dyn Supervise,
        responses: &mut Vec<Response>,
    ) -> Result<(), Halt> {
        for group in steps.chunk_by(|_, next| sending(next).together) {
            let mut requests = Vec::with_capacity(group.len());
            for step in group {
                let request = request::of_step(&self.routes, step, responses).ok_or(Halt::Unsendable)?;
                requests.push((request, self.caller.who(sending(step).identity.map(|it| it.as_str()))?));
            }
            for (step, (_, who)) in group.iter().zip(&requests) {
                self.caller.log_in(*who).await?;
                self.set_stage(sending(step).restart, sending(step).after, *who, supervisor).await?;
            }
            let is_judged = expectation.is_some();
            let mut answers = self.send_as_identities(group, &requests, is_judged).await?;
            if let Some(Expectation::Gone(at)) = expectation
                && let Some(at) = at.checked_sub(responses.len()).filter(|at| *at < group.len())
            {
                let is_promised = responses.iter().any(|it| it.status == 202);
                let until = Instant::now() + Duration::from_millis(if is_promised { 3000 } else { 300 });
                let mut pause = Duration::from_millis(10);
                while answers[at].succeeded() && Instant::now() < until {
                    tokio::time::sleep(pause.min(until.saturating_duration_since(Instant::now()))).await;
                    pause *= 2;
                    answers[at] = self.send_as_identities(&group[at..=at], &requests[at..=at], true).await?.remove(0);
                }
            }
            responses.append(&mut answers);
        }
        Ok(())
    }

    async fn set_stage(
        &mut self,
        restart: Option<Name>,
        turn: Option<Turn>,
        who: Who,
        supervisor: &mut dyn Supervise,
    ) -> Result<(), String> {
        if let Some(turn) = turn {
            self.caller.take_turn(who, turn).await?;
        }
        if let Some(service) = restart {
            self.has_restarted = true;
            self.caller.client.forget();
            supervisor.restart(service).await?;
        }
        Ok(())
    }

    /// Sends again whatever met expired credentials.
    async fn send_as_identities(
        &mut self,
        steps: &[Step],
        requests: &[(Prepared, Who)],
        is_judged: bool,
    ) -> Result<Vec<Response>, Halt> {
        let mut responses = self.send(steps, requests, is_judged).await?;
        for (at, response) in responses.iter_mut().enumerate().filter(|(_, it)| it.status == 401) {
            let (who, Action::Call(operation)) = (requests[at].1, &steps[at].action) else { continue };
            if self.caller.log_in_again(who, (!is_judged).then_some(*operation)).await? {
                *response = self.send(&steps[at..=at], &requests[at..=at], is_judged).await?.remove(0);
                if response.status == 401 {
                    self.caller.believe_refusal(who, *operation);
                }
            }
        }
        Ok(responses)
    }

    /// Sends requests at the same moment.
    async fn send(&self, steps: &[Step], requests: &[(Prepared, Who)], is_judged: bool) -> Result<Vec<Response>, Halt> {
        let messages = requests.iter().map(|(request, who)| self.caller.message(request, *who));
        let messages = messages.collect::<Option<Vec<_>>>().ok_or(Halt::Unsendable)?;
        let (client, fault) = (&self.caller.client, steps.iter().find_map(|step| sending(step).fault));
        let mut limits = Limits::CASE;
        if let Some(Trouble::Delay(milliseconds)) = fault.map(|it| it.trouble) {
            limits.head += Duration::from_millis(milliseconds.into());
        }
        self.proxies.begin(fault);
        let answers = if let [(port, message)] = &messages[..] {
            vec![client.send(*port, message, limits, is_judged || fault.is_some()).await]
        } else {
            client.forget();
            let connections = join_all(messages.iter().map(|(port, _)| Connection::open(*port))).await;
            // Lets the server accept them all, so that only the requests race.
            tokio::time::sleep(Duration::from_millis(1)).await;
            let all = connections.into_iter().zip(&messages);
            join_all(all.map(|(on, (_, message))| async move { client.send_on(on?, message, limits).await })).await
        };
        let answers = answers.into_iter().zip(requests).map(|(answer, (it, _))| (response_of(&it.target, answer), it));
        let answers: Vec<_> = answers.collect();
        if is_judged && answers.iter().any(|(it, _)| it.status >= 500) {
            // Many servers answer first, and then log the cause.
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        let (mut calls, blocked) = self.proxies.end(limits.head).await;
        let responses = answers.into_iter().map(|(response, request)| Response {
            is_astray: request.is_astray,
            // Nobody can tell whose they were, so the first of a group has them all.
            calls: std::mem::take(&mut calls),
            blocked: blocked.clone(),
            ..response
        });
        Ok(responses.collect())
    }
}
