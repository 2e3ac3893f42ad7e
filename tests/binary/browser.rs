//! `ecg serve` as a process, with plain requests and real Chromium to put to it.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use crate::harness::{Output, Project};

pub struct Served<'a> {
    project: &'a Project,
    pub child: Child,
    /// Such as `127.0.0.1:7340`.
    pub host: String,
    pub token: String,
}

pub struct Answer {
    pub status: u16,
    /// In lower case.
    pub head: String,
    pub body: String,
}

impl<'a> Served<'a> {
    pub fn start(project: &'a Project, flags: &str) -> Self {
        let mut child = project.command(&format!("serve --port 0 {flags}")).stdout(Stdio::piped()).spawn().unwrap();
        let address = BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        let (host, token) = address.strip_prefix("http://").unwrap().split_once("/?token=").unwrap();
        Self { project, child, host: host.to_owned(), token: token.to_owned() }
    }

    /// Plays `fixtures/browser/SCENARIO.cjs`. What it downloads is put beside the project.
    #[track_caller]
    pub fn browse(&self, scenario: &str) -> Output {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/binary/fixtures/browser");
        let modules = Path::new(&std::env::var_os("ECG_TEST_ENV").unwrap()).join("node/node_modules");
        let mut node = Command::new("node");
        node.arg(folder.join("drive.cjs")).arg(folder.join(format!("{scenario}.cjs")));
        node.arg(format!("http://{}/?token={}", self.host, self.token));
        Output::of(node.env("NODE_PATH", modules).current_dir(self.project.beside(""))).exits(0)
    }

    pub fn get(&self, path: &str) -> Answer {
        self.send(&format!("GET {}", self.with_token(path)), &format!("Host: {}", self.host), "")
    }

    pub fn post(&self, path: &str, form: &[(&str, &str)]) -> Answer {
        let headers = format!("Host: {0}\r\nOrigin: http://{0}", self.host);
        self.send(&format!("POST {}", self.with_token(path)), &headers, &serde_urlencoded::to_string(form).unwrap())
    }

    pub fn with_token(&self, path: &str) -> String {
        format!("{path}{}token={}", if path.contains('?') { '&' } else { '?' }, self.token)
    }

    pub fn send(&self, request: &str, headers: &str, body: &str) -> Answer {
        let mut stream = TcpStream::connect(&self.host).unwrap();
        let length = body.len();
        let whole =
            format!("{request} HTTP/1.1\r\n{headers}\r\nConnection: close\r\nContent-Length: {length}\r\n\r\n{body}");
        stream.write_all(whole.as_bytes()).unwrap();
        let mut bytes = Vec::new();
        stream.read_to_end(&mut bytes).unwrap();
        let text = String::from_utf8_lossy(&bytes);
        let (head, body) = text.split_once("\r\n\r\n").unwrap();
        Answer { status: head[9..12].parse().unwrap(), head: head.to_lowercase(), body: body.to_owned() }
    }
}

impl Drop for Served<'_> {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

impl Answer {
    #[track_caller]
    pub fn is(self, status: u16) -> Self {
        assert_eq!(self.status, status, "{}", self.content());
        self
    }

    #[track_caller]
    pub fn says(self, words: &str) -> Self {
        assert!(self.content().contains(words), "no `{words}` in:\n{}", self.content());
        self
    }

    /// Without a page's own style and script.
    pub fn content(&self) -> &str {
        self.body.split_once("</head>").map_or(&self.body, |parts| parts.1)
    }
}
