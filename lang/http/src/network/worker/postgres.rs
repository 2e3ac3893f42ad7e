//! Seeds and resets PostgreSQL, in its own protocol: the client programs may not be installed.

use std::io;

use tokio::io::{AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;

use crate::network::plan::OWNER;

const VERSION: u32 = 3 << 16;
/// Copies every table, and makes a function that puts the rows and the sequences back.
const MARK: &str = include_str!("mark.sql");

struct Session(BufReader<TcpStream>);

impl Session {
    async fn open(port: u16, database: &str) -> io::Result<Self> {
        let stream = TcpStream::connect(("127.0.0.1", port)).await?;
        stream.set_nodelay(true)?;
        let mut session = Self(BufReader::new(stream));
        let hello = format!("user\0{OWNER}\0database\0{database}\0\0");
        session.send(b"", &[&VERSION.to_be_bytes(), hello.as_bytes()].concat()).await?;
        session.await_turn().await.map(|()| session)
    }

    async fn send(&mut self, kind: &[u8], body: &[u8]) -> io::Result<()> {
        self.0.write_all(&[kind, &(body.len() as u32 + 4).to_be_bytes(), body].concat()).await
    }

    /// Reads until the server is ready for a statement, or for the rows of a `COPY`.
    async fn await_turn(&mut self) -> io::Result<()> {
        loop {
            let kind = self.0.read_u8().await?;
            let mut body = vec![0; self.0.read_u32().await?.saturating_sub(4).min(1 << 28) as usize];
            self.0.read_exact(&mut body).await?;
            match kind {
                b'Z' | b'G' => return Ok(()),
                b'R' if body != [0; 4] => return Err(io::Error::other("it asks for a password")),
                b'E' => {
                    let message = body.split(|&byte| byte == 0).find_map(|field| field.strip_prefix(b"M"));
                    return Err(io::Error::other(String::from_utf8_lossy(message.unwrap_or_default())));
                }
                _ => {}
            }
        }
    }

    async fn run(&mut self, statements: &str) -> io::Result<()> {
        self.send(b"Q", format!("{statements}\0").as_bytes()).await?;
        self.await_turn().await
    }

    /// Plain SQL, or what `pg_dump` writes.
    async fn load(&mut self, script: &str) -> io::Result<()> {
        let (mut lines, mut statements) = (script.lines(), String::new());
        while let Some(line) = lines.next() {
            if !line.starts_with("\\restrict ") && !line.starts_with("\\unrestrict ") {
                statements.extend([line, "\n"]);
            }
            let words = line.trim().to_ascii_uppercase();
            if words.starts_with("COPY ") && words.ends_with(" FROM STDIN;") {
                self.run(&std::mem::take(&mut statements)).await?;
                let rows: String = lines.by_ref().take_while(|row| *row != "\\.").flat_map(|row| [row, "\n"]).collect();
                self.send(b"d", rows.as_bytes()).await?;
                self.send(b"c", b"").await?;
                self.await_turn().await?;
            }
        }
        self.run(&statements).await
    }
}

#[derive(Default)]
pub struct Postgres {
    /// Kept between resets, since a new one costs more than a reset does.
    session: Option<Session>,
}

/// By a query over TCP. An image's first server, which only sets the data up, listens on a socket file alone.
pub async fn is_ready(port: u16) -> bool {
    let query = async { Session::open(port, "postgres").await?.run("SELECT 1").await };
    query.await.is_ok()
}

impl Postgres {
    /// Makes the database anew. The script runs once for each server, since it may make roles too.
    pub async fn seed(&mut self, port: u16, script: &str) -> io::Result<()> {
        self.session = None;
        let mut session = Session::open(port, "postgres").await?;
        if session.run("ALTER DATABASE ecg_seed ALLOW_CONNECTIONS false").await.is_err() {
            session = Session::open(port, "postgres").await?;
            session.run("CREATE DATABASE ecg_seed").await?;
            let loaded = async { Session::open(port, "ecg_seed").await?.load(script).await }.await;
            if loaded.is_err() {
                session.run("DROP DATABASE ecg_seed").await?;
                return loaded;
            }
        }
        session
            .run(&format!("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '{OWNER}'"))
            .await?;
        session.run(&format!("DROP DATABASE IF EXISTS {OWNER}")).await?;
        session.run(&format!("CREATE DATABASE {OWNER} TEMPLATE ecg_seed")).await
    }

    pub async fn mark(&mut self, port: u16) -> io::Result<()> {
        self.session.insert(Session::open(port, OWNER).await?).run(MARK).await
    }

    /// The services keep their connections.
    pub async fn restore(&mut self, port: u16) -> io::Result<()> {
        const RESTORE: &str = "SELECT ecg_mark.restore()";
        if let Some(session) = &mut self.session
            && session.run(RESTORE).await.is_ok()
        {
            return Ok(());
        }
        self.session.insert(Session::open(port, OWNER).await?).run(RESTORE).await
    }
}
