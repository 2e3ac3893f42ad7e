//! The player and the proxies, against a small server on loopback.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use ecg_evidence::*;
use ecg_http::schema::Routes;
use ecg_http::settings::Settings;
use ecg_http::wire::{Player, Proxies, Supervise};
use futures_util::future::LocalBoxFuture;
use serde_json::json;

#[derive(Default)]
struct State {
    logins: u32,
    token: Option<String>,
    charges: u32,
    looks: u32,
    arrived: u32,
    inner: u16,
    outer: u16,
}

type Shared = Arc<Mutex<State>>;

fn call(port: u16, line: &str) -> u16 {
    let (mut stream, mut text) = (TcpStream::connect(("127.0.0.1", port)).unwrap(), String::new());
    write!(stream, "{line} HTTP/1.1\r\nHost: callee\r\n\r\n").unwrap();
    let _ = BufReader::new(stream).read_line(&mut text);
    text.split(' ').nth(1).map_or(500, |status| status.parse().unwrap())
}

fn serve(mut stream: TcpStream, shared: &Shared) -> Option<()> {
    let (mut reader, state) = (BufReader::new(stream.try_clone().ok()?), || shared.lock().unwrap());
    loop {
        let head: Vec<_> = (&mut reader).lines().map_while(Result::ok).take_while(|it| !it.is_empty()).collect();
        let header = |name: &str| head.iter().find_map(|it| it.strip_prefix(name));
        reader.read_exact(&mut vec![0; header("Content-Length: ").map_or(0, |it| it.parse().unwrap())]).ok()?;
        let (path, mut extra) = (head.first()?.split(' ').nth(1)?, "");
        let (token, inner, outer) = {
            let state = state();
            (state.token.clone(), state.inner, state.outer)
        };
        let is_known = token.is_some() && header("Authorization: Bearer ") == token.as_deref();
        let (status, body) = match path {
            "/login" => {
                let mut state = state();
                state.logins += 1;
                state.token = Some(format!("secret-token-{}", state.logins));
                extra = "Set-Cookie: session=secret-cookie; HttpOnly\r\n";
                (200, json!({"token": state.token}))
            }
            "/logout" => (200, json!(state().token.take())),
            "/me" if is_known => (200, json!({"id": 7, "token": token, "cookie": header("Cookie: ")?})),
            "/me" | "/never" => (401, json!({})),
            "/things/7" => (200, json!([{"stock": 1}, {"stock": -1}])),
            "/charge" => {
                state().charges += 1;
                (200, json!({}))
            }
            "/pay" => (call(inner, "POST /charge"), json!({})),
            "/rates" => (call(outer, "GET http://rates.invalid/v1/usd"), json!({})),
            "/mail" => (call(outer, "POST http://mail.invalid/send"), json!({})),
            "/tls" => (call(outer, "CONNECT rates.invalid:443"), json!({})),
            "/moved" => {
                extra = "Location: /charge\r\nSet-Cookie: other=secret-other\r\n";
                (307, json!({}))
            }
            "/fading" => {
                state().looks += 1;
                (if state().looks < 3 { 200 } else { 404 }, json!({}))
            }
            "/meet" => {
                state().arrived += 1;
                while state().arrived < 3 {
                    std::thread::yield_now();
                }
                (200, json!({}))
            }
            "/endless" => {
                write!(stream, "HTTP/1.1 200 OK\r\n\r\n").ok()?;
                loop {
                    stream.write_all(&[b'a'; 8192]).ok()?;
                }
            }
            "/crash" => return None,
            _ => (200, json!({})),
        };
        let body = body.to_string();
        stream
            .write_all(format!("HTTP/1.1 {status} X\r\n{extra}Content-Length: {}\r\n\r\n", body.len()).as_bytes())
            .ok()?;
        stream.write_all(body.as_bytes()).ok()?;
        if path == "/hang-up" {
            return None;
        }
    }
}

struct Stage {
    player: Player,
    state: Shared,
}

struct Nobody;

impl Supervise for Nobody {
    fn restart(&mut self, service: Name) -> LocalBoxFuture<'_, Result<(), String>> {
        Box::pin(async move { Err(format!("{service} cannot be restarted")) })
    }
}

impl Stage {
    fn new() -> Self {
        let (listener, state) = (TcpListener::bind("127.0.0.1:0").unwrap(), Shared::default());
        let (port, shared) = (listener.local_addr().unwrap().port(), state.clone());
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let shared = shared.clone();
                std::thread::spawn(move || serve(stream, &shared));
            }
        });
        let settings: Settings = serde_json::from_value(json!({
            "services": [{"name": "shop"}],
            "identities": [{
                "name": "first", "login": [{"send": "POST /login", "body": "{}"}], "logout": {"send": "POST /logout"},
                "demote": {"send": "POST /demote"}, "headers": {"Authorization": "Bearer {/token}"},
            }],
            "invariants": [],
            "outside": [{"host": "rates.invalid", "when": "GET /v1/*", "status": 203, "body": "{}"}],
        }))
        .unwrap();
        let proxies = Proxies::new(&settings);
        state.lock().unwrap().inner = proxies.between("shop", "bank", port).unwrap();
        state.lock().unwrap().outer =
            proxies.outside("shop").unwrap()[0].1.rsplit(':').next().unwrap().parse().unwrap();
        Self { player: Player::new(&settings, Routes::default(), [("shop".into(), port)].into(), proxies), state }
    }

    async fn play(&mut self, steps: &[Step]) -> (Vec<Response>, Outcome) {
        let observation = self.player.play(&Case { steps: steps.to_vec() }, &mut Nobody).await;
        let end = observation.end().clone();
        assert!(!format!("{observation:?}").contains("secret"), "{observation:?}");
        (observation.traffic.unwrap().responses, end)
    }

    async fn statuses(&mut self, steps: &[Step]) -> Vec<u16> {
        self.play(steps).await.0.iter().map(|it| it.status).collect()
    }
}

fn sent(request: &str, sending: Sending) -> Step {
    let mut step = Step::new(Action::Call(Symbol::new("shop", request)), []);
    step.set_twist(Twist { sending: Some(sending), ..Twist::default() });
    step
}

fn plain(request: &str) -> Step {
    sent(request, Sending::default())
}

fn as_first(request: &str, after: Option<Turn>) -> Step {
    sent(request, Sending { identity: Some("first".into()), after, ..Sending::default() })
}

fn check(expectation: Expectation) -> Step {
    Step::new(Action::Check(Check::Answers(Box::new(expectation))), [])
}

const HOLDS: Outcome = Outcome::Returned(Value::Null);

#[tokio::test]
async fn identities_log_in_again_and_keep_their_secrets() {
    let (mut stage, me) = (Stage::new(), || as_first("GET /me", None));
    assert_eq!(stage.statuses(&[me(), plain("GET /me"), me()]).await, [200, 401, 200]);
    stage.state.lock().unwrap().token = None;
    assert_eq!(stage.statuses(&[me()]).await, [200]);
    assert_eq!(stage.statuses(&vec![as_first("GET /never", None); 5]).await, [401; 5]);
    assert_eq!(stage.state.lock().unwrap().logins, 3);
    assert_eq!(stage.statuses(&[as_first("GET /me", Some(Turn::Logout)), me()]).await, [401, 401]);
    assert_eq!(stage.statuses(&[me()]).await, [200]);
    assert!(!stage.player.is_spent());
    stage.play(&[as_first("GET /me", Some(Turn::Demotion))]).await;
    assert!(stage.player.is_spent());
}

#[tokio::test]
async fn picks_feed_requests_and_expectations_are_evaluated() {
    let mut stage = Stage::new();
    let case = |pointer: &str, expectation| {
        let mut read = plain("GET /things/{id}");
        read.arguments.push(Argument { name: Some("path:id".into()), value: Value::pick(0, pointer) });
        [as_first("GET /me", None), read, check(expectation)]
    };
    let rule =
        |rule: &str| Expectation::Holds { name: "stock".into(), rule: rule.into(), variables: vec![("all".into(), 1)] };
    assert_eq!(stage.play(&case("/id", rule("all.all(it, it.stock + 1 >= 0)"))).await.1, HOLDS);
    assert!(matches!(stage.play(&case("/id", rule("all.all(it, it.stock >= 0)"))).await.1, Outcome::Broken(_)));
    assert!(matches!(stage.play(&case("/id", rule("all[0].stok > 0"))).await.1, Outcome::Raised(_)));
    assert_eq!(stage.play(&case("/nothing", Expectation::Succeeds(1))).await.1, Outcome::Discarded);
    let misfit = Misfit::Body { pointer: "/*/stock".into(), keyword: "minimum".into(), value: "0".into() };
    assert_eq!(stage.play(&case("/id", Expectation::Fits(1, misfit))).await.1, Outcome::Broken(vec![Value::Int(-1)]));
    let same = Expectation::Same(0, 1, vec!["/token".into()]);
    assert!(matches!(stage.play(&case("/id", same)).await.1, Outcome::Broken(_)));
    assert_eq!(stage.play(&[plain("GET /fading"), check(Expectation::Gone(0))]).await.1, HOLDS);
    assert_eq!(
        stage.play(&[plain("GET /"), check(Expectation::Gone(0))]).await.1,
        Outcome::Broken(vec![Value::Int(200)])
    );
}

#[tokio::test]
async fn the_proxy_troubles_one_call_and_names_outside_hosts() {
    let mut stage = Stage::new();
    use Trouble::*;
    for (trouble, status, charges) in
        [(Delay(20), 200, 1), (Drop, 500, 0), (Duplicate, 200, 2), (Fail, 503, 0), (LoseAnswer, 500, 1)]
    {
        let fault = Some(Interference { callee: "bank".into(), call: 1, trouble });
        let (responses, _) =
            stage.play(&[sent("POST /pay", Sending { fault, ..Sending::default() }), plain("POST /pay")]).await;
        assert_eq!((responses[0].status, responses[0].calls[0].trouble), (status, Some(trouble)));
        assert_eq!((responses[1].status, responses[1].calls[0].trouble), (200, None));
        assert_eq!(std::mem::take(&mut stage.state.lock().unwrap().charges), charges + 1, "{trouble:?}");
    }
    let steps = [plain("GET /rates"), plain("GET /mail"), plain("GET /tls"), check(Expectation::NoServerError(1))];
    let (responses, end) = stage.play(&steps).await;
    let seen: Vec<_> = responses.iter().map(|it| (it.status, it.blocked.concat())).collect();
    assert_eq!(seen, [(203, "".into()), (500, "mail.invalid".into()), (403, "rates.invalid".into())]);
    assert_eq!(end, Outcome::Discarded);
}

#[tokio::test]
async fn odd_answers_cost_only_their_own_request() {
    let mut stage = Stage::new();
    let (responses, _) =
        stage.play(&[plain("GET /endless"), plain("GET /moved"), plain("GET /crash"), plain("POST /")]).await;
    let seen: Vec<_> = responses.iter().map(|it| (it.status, it.is_cut)).collect();
    assert_eq!(seen, [(200, true), (307, false), (0, false), (200, false)]);
    for _ in 0..200 {
        assert_eq!(stage.statuses(&[plain("GET /hang-up"), plain("POST /charge")]).await, [200, 200]);
    }
    assert_eq!(stage.state.lock().unwrap().charges, 200);
    let together = sent("POST /meet", Sending { together: true, ..Sending::default() });
    assert_eq!(stage.statuses(&[plain("POST /meet"), together.clone(), together]).await, [200; 3]);
}
