//! A request is repeated as another user, as nobody, and after a logout or a demotion.

use ecg_evidence::{Case, Expectation, Name, Observation, Oracle, Step, Symbol, Turn};
use ecg_lang::Identity;
use serde_json::Value as Json;

use super::base::Base;
use super::bodies::{body, objects, show_the_same, status, succeeded};
use super::requests::*;
use super::trial::{Trial, Tried};

impl Trial<'_> {
    pub fn access(&mut self, base: &Base) -> Tried {
        let (api, at) = (self.api.clone(), base.at());
        let identities = &api.cast().identities;
        let actor = sending(&base.case.steps[maker(&base.case, at).map_or(at, |it| it.0)]).identity;
        let Some(user) = identities.iter().find(|it| Some(it.name) == actor).or(identities.first()) else {
            return Ok(());
        };
        let mut base = base.clone();
        base.case.steps[at] = sent_by(&base.case.steps[at], Some(user.name));
        let is_secured = api.operation(base.target).is_some_and(|it| it.is_secured == Some(true));
        let peer = identities.iter().find(|it| it.name != user.name && it.role == user.role).map(|it| it.name);
        let anonymous = self.status_as(&base, None)?;
        if anonymous.is_some_and(|it| (200..300).contains(&it)) {
            // Schemas often ask for credentials everywhere, even to sign up, so there must be more to go on.
            let is_change = matches!(method(&base.case.steps[at]), "PUT" | "PATCH" | "DELETE");
            if is_secured && (is_change || self.is_privileged(&base, user)? || self.is_private(&base, peer)?) {
                let case = self.last_sent(&base, None, None);
                self.confirm(Oracle::Access, base.target, "nobody", checked(&case, Expectation::Refused(at)))?;
            }
        } else if matches!(anonymous, Some(401 | 403)) {
            if peer.is_some() && self.is_private(&base, peer)? {
                self.trespass(&base, peer)?;
            }
            for turn in &user.turns {
                self.after_turn(&base, user, *turn)?;
            }
        }
        Ok(())
    }

    fn last_sent(&mut self, base: &Base, identity: Option<Name>, after: Option<Turn>) -> Case {
        let mut case = self.fresh(base);
        case.steps[base.at()] = sent(&case.steps[base.at()], |it| (it.identity, it.after) = (identity, after));
        case
    }

    fn status_as(&mut self, base: &Base, identity: Option<Name>) -> Tried<Option<u16>> {
        let case = self.last_sent(base, identity, None);
        Ok(self.attempt(&case, base.at())?.and_then(|it| status(&it, base.at())))
    }

    /// Whether the request is forbidden for want of the user's role.
    fn is_privileged(&mut self, base: &Base, user: &Identity) -> Tried<bool> {
        let other = self.api.cast().identities.iter().find(|it| it.role != user.role).map(|it| it.name);
        // A thing of the user's own may be forbidden to others, whatever their role.
        if other.is_none() || maker(&base.case, base.at()).is_some() {
            return Ok(false);
        }
        Ok(self.status_as(base, other)? == Some(403))
    }

    fn after_turn(&mut self, base: &Base, user: &Identity, turn: Turn) -> Tried {
        // Credentials that outlive their turn are one fault, however many operations accept them.
        let detail = if turn == Turn::Logout { "logout" } else { "demotion" };
        if self.knows(Oracle::Access, None, detail) || (turn == Turn::Demotion && !self.is_privileged(base, user)?) {
            return Ok(());
        }
        let case = self.last_sent(base, Some(user.name), Some(turn));
        if self.attempt(&case, base.at())?.is_some_and(|it| succeeded(&it, base.at())) {
            self.confirm(Oracle::Access, base.target, detail, checked(&case, Expectation::Refused(base.at())))?;
        }
        if turn == Turn::Demotion { self.reset() } else { Ok(()) }
    }

    /// Whether the thing in the last request's path is its maker's alone.
    fn is_private(&mut self, base: &Base, other: Option<Name>) -> Tried<bool> {
        let Some((made, pointer)) = maker(&base.case, base.at()) else { return Ok(false) };
        if sending(&base.case.steps[made]).identity.is_none() {
            return Ok(false);
        }
        for is_last_try in [false, true] {
            let case = self.fresh(base);
            let listing = self.reader(&case.steps[made]);
            let listings = listing.iter().flat_map(|it| [it.clone(), sent_by(it, other)]);
            let Some(seen) = self.attempt(&joined(&case.steps[..=made], listings), made + 1)? else { break };
            let answer = body(&seen, made);
            let Some((holder, key)) = pointer.rsplit_once('/') else { break };
            let Some(Json::Object(thing)) = answer.pointer(holder) else { break };
            let is_shared = |(key, value): (&String, &Json)| {
                *value == "public" || (*value == true && mentions(key, &["public", "shared", "published"]))
            };
            if thing.iter().any(is_shared) {
                break;
            }
            let shows = |at: usize| objects(&body(&seen, at)).iter().any(|(_, it)| it.get(key) == thing.get(key));
            let mut given = case.steps[made].clone();
            let given: Vec<String> = slots(&mut given).into_iter().map(|it| it.0).collect();
            let has_owner = thing.keys().any(|key| mentions(key, &["owner"]) && !given.contains(key));
            match (shows(made + 1), shows(made + 2)) {
                (true, false) => return Ok(true),
                // All may read it, but only its owner may change it.
                (_, true) => return Ok(has_owner && matches!(method(&case.steps[base.at()]), "PUT" | "DELETE")),
                // It may be on a later page.
                _ if succeeded(&seen, made + 1) && !is_last_try => self.reset()?,
                _ => return Ok(has_owner),
            }
        }
        Ok(false)
    }

    /// Success alone is not enough: ids may be counted for each user, and a write may have been ignored.
    fn trespass(&mut self, base: &Base, peer: Option<Name>) -> Tried {
        let (at, case) = (base.at(), self.fresh(base));
        let (own, foreign) = (&case.steps[at], sent_by(&case.steps[at], peer));
        let has_reached = if is_write(own) {
            let Some(read) = self.owners_read(&case) else { return Ok(()) };
            let probe = joined(&case.steps[..at], [read.clone(), read.clone(), foreign.clone(), read]);
            self.attempt(&probe, at)?.is_some_and(|seen| {
                succeeded(&seen, at + 2) && show_the_same(&seen, at, at + 1) && !show_the_same(&seen, at + 1, at + 3)
            })
        } else {
            self.attempt(&joined(&case.steps, [foreign.clone()]), at + 1)?.is_some_and(|seen| {
                // Anyone may be told that there is nothing.
                let is_empty = body(&seen, at).as_array().is_some_and(Vec::is_empty);
                show_the_same(&seen, at, at + 1) && !is_empty
            })
        };
        if has_reached {
            let case = checked(&joined(&case.steps[..at], [foreign]), Expectation::Refused(at));
            self.confirm(Oracle::Access, base.target, "peer", case)?;
        }
        Ok(())
    }

    fn owners_read(&self, case: &Case) -> Option<Step> {
        let at = case.steps.len() - 1;
        self.reader(&case.steps[at]).or_else(|| self.reader(&case.steps[maker(case, at)?.0]))
    }
}

/// Whether the request at `at` was served to someone who has no claim to it.
pub fn is_trespass(target: Symbol, case: &Case, observation: &Observation, at: usize) -> bool {
    let Some(step) = case.steps.get(at).filter(|it| operation(it) == Some(target)) else { return false };
    let how = sending(step);
    let is_foreign = |(made, _): (usize, &str)| {
        succeeded(observation, made) && sending(&case.steps[made]).identity.is_some_and(|it| Some(it) != how.identity)
    };
    succeeded(observation, at)
        && (how.identity.is_none() || how.after.is_some() || maker(case, at).is_some_and(is_foreign))
}
