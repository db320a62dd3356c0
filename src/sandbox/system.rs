//! What every sandboxed command is given of the machine: programs, libraries, toolchains and their settings.

use std::env;
use std::path::{Path, PathBuf};

use super::mounts::{Mount, Mounts};
use crate::workspace::{Link, holds_home, home, real};

/// Naming what is shown, rather than what is hidden, keeps out the sockets and data under `/run`, `/var` and the like.
const SYSTEM: &str = "/usr /bin /sbin /lib /lib32 /lib64 /etc /opt /snap /nix/store /gnu/store /run/current-system \
    /home/linuxbrew/.linuxbrew /sys/devices/system/cpu";

/// Relative to the home folder. Each is narrow enough to leave out the tool's credentials.
const TOOLCHAINS: &str = ".rustup .pyenv .nvm .volta .asdf .rbenv .rvm .sdkman .bun .deno/bin .ghcup .opam .nix-profile \
    .m2/repository go/bin go/pkg/mod .local/bin .local/lib .local/pipx/venvs .local/share/pipx/venvs \
    .local/share/uv/python .local/share/uv/tools .local/share/mise .local/share/fnm .local/share/pnpm \
    .cache/node/corepack .cache/pypoetry/virtualenvs .tool-versions";

const IN_CARGO_HOME: &str = "bin registry git config.toml config";

/// Variables that are passed on, and that name a file or folder to show.
const LOCATIONS: &str = "RUSTUP_HOME PYENV_ROOT NVM_DIR VOLTA_HOME ASDF_DATA_DIR JAVA_HOME GOROOT GOMODCACHE \
    VIRTUAL_ENV CONDA_PREFIX SSL_CERT_FILE SSL_CERT_DIR CURL_CA_BUNDLE REQUESTS_CA_BUNDLE NODE_EXTRA_CA_CERTS";

const SETTINGS: &str = "PATH HOME USER LOGNAME LANG LANGUAGE TZ CI CARGO_HOME RUSTUP_TOOLCHAIN RUSTFLAGS GOPATH \
    PYENV_VERSION PYTHONPATH NODE_PATH CC CXX PKG_CONFIG_PATH LD_LIBRARY_PATH";

const PROXIES: &str = "HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY";

/// Whether a command gets this variable without the team file naming it.
pub fn is_passed_on(name: &str, network: bool) -> bool {
    let among = |list: &str, name: &str| list.split(' ').any(|listed| listed == name);
    name.starts_with("LC_")
        || among(SETTINGS, name)
        || among(LOCATIONS, name)
        || (network && among(PROXIES, &name.to_uppercase()))
}

pub fn path_folders() -> Vec<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    env::split_paths(&path).filter(|folder| folder.is_absolute()).collect()
}

pub fn mounts() -> Mounts {
    let mut mounts = Mounts::default();
    mounts.set("/proc", Mount::Proc);
    mounts.set("/dev", Mount::Dev);
    SYSTEM.split(' ').for_each(|folder| mounts.open(Path::new(folder), false));
    if let Some(home) = home() {
        mounts.open(&home, false);
        mounts.set(real(&home, Link::Follow), Mount::Sealed);
    }
    for path in toolchains() {
        let target = real(&path, Link::Follow);
        if path.is_absolute() && !holds_home(&target) && target != Path::new("/tmp") {
            mounts.open(&path, false);
        }
    }
    mounts
}

fn toolchains() -> Vec<PathBuf> {
    let within = |folder: Option<PathBuf>, names: &str| -> Vec<PathBuf> {
        folder.iter().flat_map(|folder| names.split(' ').map(|name| folder.join(name))).collect()
    };
    let cargo_home = env::var_os("CARGO_HOME").map(PathBuf::from).or_else(|| Some(home()?.join(".cargo")));
    let mut paths = [within(home(), TOOLCHAINS), within(cargo_home, IN_CARGO_HOME)].concat();
    paths.extend(LOCATIONS.split(' ').filter_map(env::var_os).map(PathBuf::from));
    for folder in path_folders() {
        // Programs in `X/bin` look for their libraries beside it.
        let prefix = folder.parent().filter(|_| folder.ends_with("bin")).map(Path::to_owned);
        paths.extend(within(prefix, "lib lib64 libexec include pyvenv.cfg"));
        paths.push(folder);
    }
    paths
}
