//! How a service's image is run.

use ecg_sandbox::Image;

use super::plan::{Launch, OWNER, server_arguments};
use crate::settings::{Kind, Service};

/// What `{data}` stands for in an image.
pub const DATA: &str = "/scratch";

pub fn of(service: &Service, name: &str, launch: &Launch, port: u16) -> Image {
    let Launch { command, variables } = launch.clone();
    let mut image = Image { name: name.into(), command, variables, ..Image::default() };
    // The official images change their files' owner when run as root, which takes privileges.
    let (server, user) = match service.kind {
        Kind::Http => return image,
        Kind::Postgres => ("postgres", Some("postgres")),
        Kind::Redis => ("redis-server", None),
    };
    image.user = user.map(String::from);
    if image.command.is_empty() {
        image.command = [vec![server.into()], server_arguments(service.kind, port)].concat();
    }
    if service.kind == Kind::Postgres {
        let (data, port) = (format!("{DATA}/data"), port.to_string());
        let ours =
            [("POSTGRES_USER", OWNER), ("POSTGRES_HOST_AUTH_METHOD", "trust"), ("PGDATA", &data), ("PGPORT", &port)];
        image.variables.extend(ours.map(|(name, value)| (name.into(), value.into())));
        image.writable.push("/run/postgresql".into());
    }
    image
}
