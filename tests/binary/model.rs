//! The optional model, against a stub endpoint on loopback.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use serde_json::json;

use crate::harness::{Project, text};

const KEY: &str = "stand-in-key-4f9a";
const RUN: &str = "run --cases 30 --jobs 1";
/// No search finds the word, because only a digest of it is compared.
const DOOR: &str = "import zlib

def door(word: str) -> int:
    if zlib.adler32(word.encode(errors='replace')) == 148832895:
        return len(word) + 1
    return 0
";

/// Answers the nth request with what `reply` makes of it, or never if that is empty. Gives its URL and what it heard.
fn stub(reply: impl Fn(usize, &str) -> String + Send + 'static) -> (String, Arc<Mutex<Vec<String>>>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (url, heard) = (format!("http://{}/v1", listener.local_addr().unwrap()), Arc::new(Mutex::new(Vec::new())));
    let requests = heard.clone();
    std::thread::spawn(move || {
        let mut unanswered = Vec::new();
        for (nth, stream) in listener.incoming().enumerate() {
            let (mut stream, mut request) = (BufReader::new(stream.unwrap()), String::new());
            while stream.read_line(&mut request).unwrap() > 2 {}
            let length =
                request.lines().find_map(|it| it.to_lowercase().strip_prefix("content-length: ")?.parse().ok());
            stream.by_ref().take(length.unwrap_or(0)).read_to_string(&mut request).unwrap();
            let reply = reply(nth, &request);
            requests.lock().unwrap().push(request);
            stream.get_mut().write_all(reply.as_bytes()).unwrap();
            unanswered.extend(reply.is_empty().then_some(stream));
        }
    });
    (url, heard)
}

fn http(head: &str, body: &str) -> String {
    format!("HTTP/1.1 {head}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{body}", body.len())
}

fn answer(code: &str) -> String {
    let content = format!("With {KEY}:\n```python\nfrom gate import door\n{code}\n```");
    http("200 OK", &json!({"choices": [{"message": {"content": content}}], "usage": {"total_tokens": 100}}).to_string())
}

fn project() -> Project {
    let mut project = Project::with(&[("gate.py", DOOR)]);
    project.variables.push(("ECG_MODEL_KEY".into(), KEY.into()));
    project
}

#[test]
fn a_models_answers_are_judged_cached_and_hold_no_key() {
    let (url, heard) = stub(|_, request| match () {
        () if request.contains("more calls") => answer("import os\ndoor(os.getenv('ECG_MODEL_KEY', 'sesame'))"),
        () if request.contains("one property") => answer("def prop_(:"),
        () => answer("def test_door():\n    assert door('a') == 41"),
    });
    let project = project();
    let run = format!("{RUN} --json --model {url}");
    let first = project.ecg(&run).exits(0);
    let model = &first.json()["model"];
    let kept: Vec<_> = (0..3).map(|nth| model["suggestions"][nth]["turned_away"].is_null()).collect();
    assert_eq!((kept, &model["tokens"]), (vec![true, false, false], &json!(300)), "{model:#}");
    assert!(model["added"]["branches"].as_u64() > Some(0), "{model:#}");
    project.ecg(&format!("show {}", text(&model["suggestions"][0]["evidence"][0]))).says("sesame");
    assert!(heard.lock().unwrap()[0].contains(&format!("Bearer {KEY}")));
    let stored: String = project.files("").values().map(|bytes| String::from_utf8_lossy(bytes)).collect();
    assert!(![stored, first.stdout, first.stderr].concat().contains(KEY));

    let again = project.ecg(&format!("{run} --model-tokens 900")).exits(0).json()["model"].clone();
    assert_eq!((&again["sent"], &again["reached_cap"]), (&json!(0), &json!(true)), "{again:#}");
    assert!(again["cached"].as_u64() > Some(0) && heard.lock().unwrap().len() == 3, "{again:#}");
}

#[test]
fn a_faulty_endpoint_costs_only_its_suggestions() {
    let (elsewhere, followed) = stub(|_, _| answer(""));
    let (url, heard) = stub(move |nth, _| match nth {
        0 | 1 => http("429 Too Many Requests\r\nRetry-After: 0", ""),
        2 => http("200 OK", "<html>"),
        3 => String::new(),
        4 => http("500 Oops", &json!({"error": {"message": format!("lost {KEY}")}}).to_string()),
        _ => http(&format!("307 Moved\r\nLocation: {elsewhere}/chat/completions"), ""),
    });
    let project = project();
    project.write("ecg.ron", &format!("(model: (url: {url:?}, seconds: 1))"));
    let run = project.ecg(RUN).exits(0).says("1 pin").says("so no key is sent there");
    run.says("limited the rate (429)").says("no chat completion").says("did not answer in time");
    assert!(!heard.lock().unwrap().concat().contains(KEY));
    project.ecg(&format!("{RUN} --model {url}")).exits(0).says("500: lost redacted").says("redirected (307)");
    assert!(followed.lock().unwrap().is_empty());
}
