//! A throwaway MariaDB on loopback.

use std::process::{Child, Command, Stdio};

use sqlx::{Connection, MySqlConnection};
use tempfile::TempDir;

use crate::harness::{Port, eventually};

pub struct MariaDb {
    process: Child,
    pub port: Port,
    _folder: TempDir,
}

impl MariaDb {
    /// Also gives a connection as the database's `root`.
    pub async fn start() -> (Self, MySqlConnection) {
        let (folder, port) = (tempfile::tempdir().unwrap(), Port::reserve());
        let command = |program| {
            let mut command = Command::new(program);
            // Debian keeps the server outside an ordinary user's PATH.
            command.env("PATH", format!("{}:/usr/sbin", std::env::var("PATH").unwrap()));
            command.arg("--no-defaults").arg(format!("--datadir={}", folder.path().join("data").display()));
            command.args(["--innodb-log-file-size=4M", "--innodb-buffer-pool-size=16M"]);
            command
        };
        let mut install = command("mariadb-install-db");
        let installed = install.args(["--auth-root-authentication-method=normal", "--skip-test-db"]).output().unwrap();
        assert!(installed.status.success(), "{installed:?}");
        let process = command("mariadbd")
            // The server runs as root only with this flag, and ignores it for any other user.
            .args(["--user=root", "--bind-address=127.0.0.1", &format!("--port={}", port.address.port())])
            .arg(format!("--socket={}", folder.path().join("socket").display()))
            // Modes under which the server would read quotes and backslashes differently from the SQL guard.
            .arg("--sql-mode=ANSI_QUOTES,NO_BACKSLASH_ESCAPES")
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let url = format!("mysql://root@{}", port.address);
        let server = Self { process, port, _folder: folder };
        (server, eventually("MariaDB answers", async || MySqlConnection::connect(&url).await.ok()).await)
    }
}

impl Drop for MariaDb {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
