//! What the search learns from a case that ran.

use ecg_evidence::{Observation, Response};
use serde_json::Value as Json;

use super::ServiceSearch;
use super::draft::Draft;
use super::oracles::{part, responses};
use super::requests::{has_zero_byte, identity};
use super::state::{Entry, looseness};

const MOST_IN_CORPUS: usize = 32;
const LONGEST_PARSED: usize = 32 << 10;

fn body(response: &Response) -> Option<Json> {
    serde_json::from_str(Some(&response.text).filter(|it| it.len() < LONGEST_PARSED)?).ok()
}

impl ServiceSearch<'_> {
    /// Says how many requests were sent.
    pub(super) fn absorb(&mut self, draft: &Draft, observation: &Observation) -> u64 {
        let (all, case) = (responses(observation), &draft.case);
        let is_prepared = all.iter().take(draft.set_up).all(Response::succeeded);
        for (at, (step, response)) in case.steps.iter().zip(all).enumerate() {
            let Some(&place) = step.signature.and_then(|it| self.places.get(&it)) else { continue };
            let target = &mut self.targets[place];
            if target.is_wanted {
                self.oracles.judge(self.api, case, observation, at);
            }
            if at < draft.set_up {
                target.refusals = if response.succeeded() { 0 } else { target.refusals + 1 };
                target.wants_new_names |= matches!(response.status, 400 | 409 | 412 | 422);
                continue;
            }
            target.state.sent += 1;
            if response.is_astray {
                continue;
            }
            if response.status >= 500 {
                target.state.blocked_hosts.extend(response.blocked.iter().cloned());
            }
            let body = body(response);
            let has_probes = at == draft.set_up && !observation.probes.is_empty();
            let is_news = target.note(response, body.as_ref()) || has_probes;
            if is_news {
                target.spent.news();
            }
            if response.succeeded() && is_prepared {
                target.refusals = 0;
                self.keep(place, draft, observation, at, is_news, body.as_ref());
            } else if matches!(response.status, 409 | 410) && !target.models.is_empty() {
                target.refusals += 1;
            }
        }
        if let Some(consumer) = case.steps[draft.set_up].signature.filter(|_| is_prepared) {
            // A request that is refused as malformed says nothing of its links.
            let status = all.get(draft.set_up).map_or(404, |it| it.status);
            if status < 400 || matches!(status, 403 | 404 | 410) {
                draft.choices.iter().for_each(|choice| self.links.reward(consumer, choice, status < 400));
            }
        }
        all.len() as u64
    }

    /// Keeps the set-up and one try that succeeded, if they are news or a better start than any so far.
    fn keep(&mut self, place: usize, draft: &Draft, seen: &Observation, at: usize, is_news: bool, body: Option<&Json>) {
        let (target, step) = (&mut self.targets[place], &draft.case.steps[at]);
        let is_young = target.state.sent < 64 || target.models.is_empty();
        // Any request may be the one that breaks an invariant.
        let is_watched = !self.api.cast().invariants.is_empty();
        if !is_news && !is_young && !is_watched && self.rng.u8(..8) > 0 || has_zero_byte(step) {
            return;
        }
        let mut run = part(&draft.case, seen, (0..draft.set_up).chain([at]));
        run.1.probes.clone_from(&seen.probes);
        let is_valid = self.api.allows(step);
        let is_usual = identity(step) == self.api.cast().identities.first().map(|it| it.name);
        let doubt = 4 * looseness(&run.0, responses(&run.1)) + 2 * u32::from(!is_valid) + u32::from(!is_usual);
        let rank = (doubt, run.0.weight());
        let is_model = target.would_model(rank);
        if is_model {
            self.links.learn(target.signature.symbol, body);
        }
        let is_as_good = target.models.first().is_none_or(|best| doubt <= best.rank.0);
        if (is_watched || is_valid && is_as_good && (is_model || is_news)) && !target.is_slow {
            self.rules.learn(&run.0, &run.1);
        }
        if is_news && is_as_good && target.corpus.len() < MOST_IN_CORPUS {
            target.corpus.push(Entry { run: run.clone(), rank });
        }
        if is_model {
            target.add_model(Entry { run, rank });
        }
    }
}
