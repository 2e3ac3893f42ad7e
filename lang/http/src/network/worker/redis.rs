//! Seeds and resets Redis, in its own protocol.

use std::io;

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;

type Words = Vec<Vec<u8>>;

struct Session(BufReader<TcpStream>);

impl Session {
    async fn open(port: u16) -> io::Result<Self> {
        Ok(Self(BufReader::new(TcpStream::connect(("127.0.0.1", port)).await?)))
    }

    /// Gives every string and number of the reply, however nested.
    async fn ask(&mut self, words: &[impl AsRef<[u8]>]) -> io::Result<Words> {
        let mut message = format!("*{}\r\n", words.len()).into_bytes();
        for word in words.iter().map(AsRef::as_ref) {
            message.extend([format!("${}\r\n", word.len()).as_bytes(), word, b"\r\n"].concat());
        }
        self.0.write_all(&message).await?;
        let (mut reply, mut awaited) = (Vec::new(), 1);
        while awaited > 0 {
            awaited -= 1;
            let mut line = String::new();
            self.0.read_line(&mut line).await?;
            let (kind, rest) = line.trim_end().split_at_checked(1).ok_or(io::ErrorKind::UnexpectedEof)?;
            match (kind, rest.parse::<usize>()) {
                ("-", _) => return Err(io::Error::other(rest)),
                ("*", count) => awaited += count.unwrap_or_default(),
                ("$", Ok(size)) => {
                    let mut word = vec![0; size + 2];
                    self.0.read_exact(&mut word).await?;
                    word.truncate(size);
                    reply.push(word);
                }
                ("$", Err(_)) => {}
                _ => reply.push(rest.into()),
            }
        }
        Ok(reply)
    }
}

pub async fn ask(port: u16, command: &str) -> io::Result<()> {
    Session::open(port).await?.ask(&[command]).await.map(drop)
}

/// A command on each line, quoted as for a shell.
pub async fn seed(port: u16, script: &str) -> io::Result<()> {
    let unclosed = |line| io::Error::other(format!("a quote is not closed in `{line}`"));
    let lines = script.lines().map(|line| shlex::split(line).ok_or_else(|| unclosed(line)));
    let commands = lines.map(|words| Ok(words?.into_iter().map(String::into_bytes).collect()));
    restore(port, &commands.collect::<io::Result<Vec<_>>>()?).await
}

/// The commands that make the present data.
pub async fn mark(port: u16) -> io::Result<Vec<Words>> {
    let (mut session, mut commands) = (Session::open(port).await?, Vec::new());
    let spaces = session.ask(&["INFO", "keyspace"]).await?.concat();
    for line in String::from_utf8_lossy(&spaces).lines() {
        let Some((number, _)) = line.strip_prefix("db").and_then(|rest| rest.split_once(':')) else { continue };
        session.ask(&["SELECT", number]).await?;
        commands.push(vec!["SELECT".into(), number.into()]);
        for key in session.ask(&["KEYS", "*"]).await? {
            let life = session.ask(&[b"PTTL", &key[..]]).await?.concat();
            let life = if life.starts_with(b"-") { "0".into() } else { life };
            let value = session.ask(&[b"DUMP", &key[..]]).await?.pop();
            commands.extend(value.map(|value| vec!["RESTORE".into(), key, life, value, "REPLACE".into()]));
        }
    }
    Ok(commands)
}

pub async fn restore(port: u16, commands: &[Words]) -> io::Result<()> {
    let mut session = Session::open(port).await?;
    session.ask(&["FLUSHALL"]).await?;
    for command in commands.iter().filter(|command| !command.is_empty()) {
        session.ask(command).await?;
    }
    Ok(())
}
