//! Starts, watches, restarts and resets the services.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use ecg_evidence::Name;
use futures_util::future::LocalBoxFuture;
use tokio::net::TcpStream;
use tokio::time::{sleep, timeout};

use super::postgres::{self, Postgres};
use super::process::{Log, PAUSE, Process, last_lines};
use super::{files, redis};
use crate::network::images;
use crate::network::plan::{Launch, OWNER, Plan, server_arguments};
use crate::network::protocol::{ROLE, Readiness};
use crate::probes::Hits;
use crate::settings::{Kind, Service};
use crate::wire::{self, Proxies, Supervise};

/// For one answer to the question whether it is ready.
const ANSWER_DEADLINE: Duration = Duration::from_secs(5);
const ONE_WAIT: Duration = Duration::from_millis(100);
/// To end in good order, or to free its port.
const END_DEADLINE: Duration = Duration::from_secs(3);

/// How long it may take to get ready.
pub fn patience(service: &Service) -> Duration {
    Duration::from_secs(service.ready_seconds.unwrap_or(30).into())
}

struct Member {
    service: Service,
    port: u16,
    launch: Launch,
    data: PathBuf,
    log: Log,
    process: Option<Process>,
    /// Whether it got ready, and has not been ended since.
    is_up: bool,
    postgres: Postgres,
    /// The commands that bring back Redis's data.
    keys: Vec<Vec<Vec<u8>>>,
}

pub struct Supervisor {
    pub plan: Plan,
    pub hits: Hits,
    /// The writable copy of the snapshot.
    copy: PathBuf,
    members: Vec<Member>,
}

impl Member {
    /// The status of its answer, and whether that means ready.
    async fn probe(&self, deadline: Duration) -> (Option<u16>, bool) {
        let Self { port, service, .. } = self;
        match service.kind {
            Kind::Http => {
                let status = wire::fetch(*port, service.ready.as_deref().unwrap_or("/"), deadline).await.status;
                (Some(status).filter(|&it| it != 0), status != 0 && (status < 500 || service.ready.is_none()))
            }
            Kind::Postgres => (None, timeout(deadline, postgres::is_ready(*port)).await == Ok(true)),
            Kind::Redis => (None, matches!(timeout(deadline, redis::ask(*port, "PING")).await, Ok(Ok(())))),
        }
    }

    fn runs(&mut self) -> bool {
        if let Some(how) = self.process.as_mut().and_then(Process::ending).filter(|_| self.is_up) {
            self.log.note(&format!("\n[it ended: {how}]\n"));
            self.is_up = false;
        }
        self.is_up
    }

    /// Its children may hold the port a little longer than it lives.
    async fn end(&mut self) {
        (self.is_up, self.process) = (false, None);
        let began = Instant::now();
        while TcpStream::connect(("127.0.0.1", self.port)).await.is_ok() && began.elapsed() < END_DEADLINE {
            sleep(PAUSE).await;
        }
    }

    fn failed(&self, what: &str, error: io::Error) -> String {
        let full = error.kind() == io::ErrorKind::StorageFull;
        let hint = if full { " (raise `disk` under `limits`)" } else { "" };
        format!("cannot {what} `{}`: {error}{hint}", self.service.name)
    }
}

impl Supervisor {
    pub fn new(mut plan: Plan, proxies: &Proxies) -> io::Result<Self> {
        let scratch = std::env::current_dir()?;
        let mut members = Vec::new();
        for (at, service) in plan.settings.services.iter().enumerate() {
            let mut reached = vec![(service, plan.ports[&service.name])];
            for other in plan.settings.services.iter().filter(|other| service.needs.contains(&other.name)) {
                let port = plan.ports[&other.name];
                let is_proxied = other.kind == Kind::Http;
                reached
                    .push((other, if is_proxied { proxies.between(&service.name, &other.name, port)? } else { port }));
            }
            let data = if service.image.is_some() { images::DATA.into() } else { scratch.join(format!("data-{at}")) };
            let mut launch = plan.launch(service, &data.to_string_lossy(), &reached);
            let log = Log::create(&scratch.join(format!("log-{at}")))?;
            if service.kind == Kind::Http {
                proxies.follow(log.file());
                launch.variables = proxies.outside(&service.name)?.into_iter().chain(launch.variables).collect();
            }
            members.push(Member {
                service: service.clone(),
                port: plan.ports[&service.name],
                launch,
                data,
                log,
                process: None,
                is_up: false,
                postgres: Postgres::default(),
                keys: Vec::new(),
            });
        }
        let copy = scratch.join("project");
        let hits = std::mem::take(&mut plan.probes).install(&scratch.join("probes"), &copy)?;
        Ok(Self { plan, hits, copy, members })
    }

    pub fn launches(&self) -> Vec<&Launch> {
        self.members.iter().map(|member| &member.launch).collect()
    }

    pub fn port(&self, at: usize) -> u16 {
        self.members[at].port
    }

    pub fn log(&self, at: usize) -> String {
        self.members[at].log.take()
    }

    /// What each has printed since the last call.
    pub fn logs(&self) -> Vec<(Name, String)> {
        let logs = self.members.iter().map(|member| (member.service.name.as_str().into(), member.log.take()));
        logs.filter(|(_, log)| !log.is_empty()).collect()
    }

    pub async fn clear(&mut self) -> Result<(), String> {
        for member in self.members.iter_mut().filter(|member| member.service.kind == Kind::Http) {
            member.end().await;
            member.log.take();
        }
        files::mirror(&self.plan.top, &self.copy)
            .map_err(|error| format!("cannot copy the project, which must fit `disk` under `limits`: {error}"))
    }

    pub async fn start(&mut self, at: usize) -> Result<(), String> {
        if self.members[at].service.image.is_some() || self.members[at].runs() {
            return Ok(());
        }
        self.members[at].end().await;
        self.make_data(at).await.map_err(|error| self.members[at].failed("make the data of", error))?;
        self.launch(at)
    }

    fn seed_of(&self, at: usize) -> Option<PathBuf> {
        Some(self.plan.top.join(&self.plan.inner).join(self.members[at].service.seed.as_ref()?))
    }

    async fn make_data(&self, at: usize) -> io::Result<()> {
        let Member { service, data, log, .. } = &self.members[at];
        files::remove(data).and_then(|()| fs::create_dir(data))?;
        match (service.kind, self.seed_of(at)) {
            (Kind::Http, Some(seed)) if seed.is_dir() => files::mirror(&seed.canonicalize()?, data),
            (Kind::Http, Some(seed)) => {
                files::mirror(&seed.canonicalize()?, &data.join(seed.file_name().unwrap_or_default()))
            }
            (Kind::Postgres, _) if service.command.is_empty() => {
                let mut initdb = Command::new(Path::new(&self.plan.heads[&service.name][0]).with_file_name("initdb"));
                initdb.args(["--auth=trust", "--encoding=UTF8", "--locale=C.UTF-8", "--no-sync", "--wal-segsize=1"]);
                initdb.args(["--username", OWNER]).arg(data).env("TZ", "UTC");
                let succeeded = Process::start(&mut initdb, log)?.succeeds().await;
                let log = log.take();
                if succeeded { Ok(()) } else { Err(io::Error::other(format!("initdb failed. {}", last_lines(&log)))) }
            }
            _ => Ok(()),
        }
    }

    /// Starts it on the data that it has.
    fn launch(&mut self, at: usize) -> Result<(), String> {
        let member = &mut self.members[at];
        let Member { service, launch, data, port, .. } = &*member;
        let head = &self.plan.heads[&service.name];
        let mut command = Command::new(&head[0]);
        let folder = self.copy.join(&self.plan.inner).join(service.folder.as_deref().unwrap_or_default());
        let inherited = std::env::var_os("PATH").unwrap_or_default();
        let path = std::env::join_paths(self.plan.path.iter().cloned().chain(std::env::split_paths(&inherited)));
        command.args(&head[1..]).args(launch.command.iter().skip(1)).current_dir(&folder).env_remove(ROLE);
        command.env("PATH", path.unwrap_or(inherited)).env("PYTHONUNBUFFERED", "1");
        // An editable install points at the real project, which the sandbox hides.
        if folder.join("pyproject.toml").is_file() && folder.join("src").is_dir() {
            command.env("PYTHONPATH", folder.join("src"));
        }
        if service.command.is_empty() {
            command.current_dir(data).args(server_arguments(service.kind, *port));
            match service.kind {
                Kind::Postgres => command.arg("--unix_socket_directories=").env("PGDATA", data),
                _ => command.args(["--save", ""]),
            };
        }
        self.hits.hook(command.envs(&launch.variables));
        let process = Process::start(&mut command, &member.log);
        member.process = Some(process.map_err(|error| member.failed("start", error))?);
        Ok(())
    }

    pub async fn readiness(&mut self, at: usize) -> Readiness {
        let (member, began) = (&mut self.members[at], Instant::now());
        loop {
            let (status, is_ready) = member.probe(ANSWER_DEADLINE).await;
            if let Some(how) = member.process.as_mut().and_then(Process::ending) {
                return Readiness::Ended(how);
            }
            if is_ready {
                member.is_up = true;
                return Readiness::Ready;
            }
            // Each answer may be a line in its log.
            sleep(if status.is_some() { ONE_WAIT } else { PAUSE }).await;
            if began.elapsed() > ONE_WAIT {
                return Readiness::Waiting(status);
            }
        }
    }

    pub async fn seed(&mut self, at: usize) -> Result<(), String> {
        let script = self.seed_of(at).map_or(Ok(String::new()), fs::read_to_string);
        let member = &mut self.members[at];
        let seeded = match (member.service.kind, script) {
            (Kind::Http, _) => Ok(()),
            (_, Err(error)) => Err(error),
            (Kind::Postgres, Ok(script)) => member.postgres.seed(member.port, &script).await,
            (Kind::Redis, Ok(script)) => redis::seed(member.port, &script).await,
        };
        seeded.map_err(|error| member.failed("seed", error))
    }

    pub async fn mark(&mut self) -> Result<(), String> {
        for member in self.members.iter_mut().filter(|_| self.plan.resets_in_place()) {
            let marked = match member.service.kind {
                Kind::Http => Ok(()),
                Kind::Postgres => member.postgres.mark(member.port).await,
                Kind::Redis => redis::mark(member.port).await.map(|keys| member.keys = keys),
            };
            marked.map_err(|error| member.failed("copy the data of", error))?;
        }
        Ok(())
    }

    /// Says whether it could.
    pub async fn restore(&mut self) -> bool {
        for member in &mut self.members {
            let restored = match member.service.kind {
                Kind::Http => Ok(()),
                Kind::Postgres => member.postgres.restore(member.port).await,
                Kind::Redis => redis::restore(member.port, &member.keys).await,
            };
            if restored.is_err() {
                return false;
            }
        }
        self.all_run()
    }

    pub fn all_run(&mut self) -> bool {
        self.members.iter_mut().all(Member::runs)
    }

    /// A service that is stuck would cost every later request its deadline. Says whether that befell an image.
    pub async fn end_if_deaf(&mut self, name: &str) -> bool {
        let Some(member) = self.members.iter_mut().find(|member| member.service.name == name) else { return false };
        if let (Some(_), _) = member.probe(END_DEADLINE).await {
            return false;
        }
        let Some(process) = &mut member.process else { return member.service.image.is_some() };
        if !process.ends_within(ONE_WAIT).await {
            member.log.note("\n[it no longer answered, and was ended]\n");
            member.end().await;
        }
        false
    }

    /// Starts those that have ended again, and says whether there were any.
    pub async fn revive(&mut self) -> Result<bool, String> {
        let all = self.plan.waves().concat().into_iter();
        let down: Vec<_> =
            all.filter(|&at| !self.members[at].runs() && self.members[at].service.image.is_none()).collect();
        for &at in &down {
            self.start_again(at).await?;
        }
        Ok(!down.is_empty())
    }

    async fn start_again(&mut self, at: usize) -> Result<(), String> {
        self.members[at].end().await;
        self.launch(at)?;
        let began = Instant::now();
        loop {
            let readiness = self.readiness(at).await;
            let Member { service, log, .. } = &self.members[at];
            match readiness {
                Readiness::Ready => return Ok(()),
                Readiness::Waiting(_) if began.elapsed() < patience(service) => {}
                _ => return Err(format!("`{}` does not start again. {}", service.name, last_lines(&log.take()))),
            }
        }
    }
}

impl Supervise for Supervisor {
    fn restart(&mut self, service: Name) -> LocalBoxFuture<'_, Result<(), String>> {
        Box::pin(async move {
            let is_it = |it: &Member| it.service.name == service.as_str() && it.service.image.is_none();
            let at = self.members.iter().position(is_it).ok_or_else(|| format!("`{service}` cannot be restarted"))?;
            let member = &mut self.members[at];
            if member.service.kind == Kind::Redis {
                redis::ask(member.port, "SAVE").await.map_err(|error| member.failed("save", error))?;
            }
            member.is_up = false;
            if let Some(process) = &mut member.process {
                // On SIGTERM, PostgreSQL would wait for its clients to leave.
                process.signal(if member.service.kind == Kind::Postgres { libc::SIGINT } else { libc::SIGTERM });
                process.ends_within(END_DEADLINE).await;
            }
            self.start_again(at).await
        })
    }
}
