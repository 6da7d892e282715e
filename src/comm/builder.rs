//! An engine's settings, from code and from the environment.

use std::path::PathBuf;
use std::time::Duration;

use super::exchange_mode::Mode;
use crate::Error;
use crate::algorithms::LinkClass;
use crate::engine::Settings;
use crate::record::Destination;
use crate::select::Selector;

/// Settings for [`Engine`](super::Engine). What is not set here comes from the environment variable named beside
/// it, or else has its default.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct EngineBuilder {
    selector: Option<Selector>,
    exchange_mode: Option<Mode>,
    shared_memory: Option<bool>,
    link: Option<LinkClass>,
    progress_thread: Option<bool>,
    check: Option<bool>,
    stall: Option<Duration>,
    window: Option<usize>,
    tags: Option<u32>,
    record: Option<PathBuf>,
    record_size: Option<usize>,
}

/// Every setting, decided.
#[derive(Clone, Debug, Default)]
pub(super) struct Configuration {
    pub selector: Selector,
    pub exchange_mode: Mode,
    pub shared_memory: bool,
    /// Measured for each wire, unless it is given.
    pub link: Option<LinkClass>,
    pub record: Option<Destination>,
    pub settings: Settings,
}

/// The standard promises tags up to 32767, and frames take one of them.
const MOST_TAGS: u32 = 32_767;

impl EngineBuilder {
    /// The rules and overrides that pick algorithms (`COLLECTA_RULES`, `COLLECTA_<COLLECTIVE>`).
    pub fn selector(self, selector: Selector) -> Self {
        Self { selector: Some(selector), ..self }
    }

    /// How the messages of an exchange travel, unless its [`Exchanger`](crate::exchange::Exchanger)
    /// says (`COLLECTA_EXCHANGE`; point-to-point).
    pub fn exchange_mode(self, mode: Mode) -> Self {
        Self { exchange_mode: Some(mode), ..self }
    }

    /// Whether ranks on one node use shared memory instead of MPI (`COLLECTA_SHM`; on).
    pub fn shared_memory(self, on: bool) -> Self {
        Self { shared_memory: Some(on), ..self }
    }

    /// The class of the links between nodes (`COLLECTA_LINK`; measured at start-up).
    pub fn link(self, class: LinkClass) -> Self {
        Self { link: Some(class), ..self }
    }

    /// Whether a thread advances operations while the program computes (`COLLECTA_PROGRESS=thread`;
    /// off). It needs `MPI_THREAD_MULTIPLE`.
    pub fn progress_thread(self, on: bool) -> Self {
        Self { progress_thread: Some(on), ..self }
    }

    /// Whether ranks compare each call before it moves data (`COLLECTA_CHECK`; off).
    pub fn check(self, on: bool) -> Self {
        Self { check: Some(on), ..self }
    }

    /// How long an operation may stand still before it is reported on stderr (`COLLECTA_STALL`;
    /// 60 seconds). Zero turns the reports off.
    pub fn stall(self, after: Duration) -> Self {
        Self { stall: Some(never_if_zero(after)), ..self }
    }

    /// How many operations run at once on one communicator (64). Later ones wait their turn.
    pub fn window(self, operations: usize) -> Self {
        Self { window: Some(operations), ..self }
    }

    /// How many MPI tags, and so how many posted receives, long messages may use at once (1,024; at
    /// most 32,767). A message that finds none free is copied in pieces instead.
    pub fn tags(self, tags: u32) -> Self {
        Self { tags: Some(tags), ..self }
    }

    /// The folder in which each rank keeps a [record](crate::record) of its operations
    /// (`COLLECTA_RECORD`; none). It is made if need be. An empty path turns the record off.
    pub fn record(self, folder: impl Into<PathBuf>) -> Self {
        Self { record: Some(folder.into()), ..self }
    }

    /// The bytes of each rank's record, from 64 KiB to 1 GiB (`COLLECTA_RECORD_SIZE`; 4 MiB).
    pub fn record_size(self, bytes: usize) -> Self {
        Self { record_size: Some(bytes), ..self }
    }

    fn destination(&self) -> Result<Option<Destination>, Error> {
        let parse = |text: &str| usize::try_from(text.parse::<bytesize::ByteSize>().ok()?.0).ok();
        let bytes =
            setting(self.record_size, "COLLECTA_RECORD_SIZE", "a size such as 4MiB", parse)?;
        let folder =
            self.record.clone().or_else(|| Some(std::env::var_os("COLLECTA_RECORD")?.into()));
        let folder =
            folder.filter(|folder| !folder.as_os_str().as_encoded_bytes().trim_ascii().is_empty());
        folder.map(|folder| Destination::new(folder, bytes)).transpose()
    }

    pub(super) fn resolve(&self) -> Result<Configuration, Error> {
        let selector =
            self.selector.clone().map_or_else(Selector::from_env, Ok).map_err(Error::setting)?;
        let defaults = Settings::default();
        let switch =
            |value: &str| ["0", "1"].iter().position(|&word| word == value).map(|on| on == 1);
        let mode = |value: &str| {
            ["poll", "thread"]
                .iter()
                .position(|word| word.eq_ignore_ascii_case(value))
                .map(|on| on == 1)
        };
        let seconds =
            |value: &str| Duration::try_from_secs_f64(value.parse().ok()?).ok().map(never_if_zero);
        let stall = setting(
            self.stall,
            "COLLECTA_STALL",
            "a number of seconds, or 0 for no reports",
            seconds,
        )?
        .unwrap_or(defaults.stall);
        let settings = Settings {
            check: setting(self.check, "COLLECTA_CHECK", "0 or 1", switch)?
                .unwrap_or(defaults.check),
            progress_thread: setting(
                self.progress_thread,
                "COLLECTA_PROGRESS",
                "poll or thread",
                mode,
            )?
            .unwrap_or(defaults.progress_thread),
            stall,
            window: self.window.unwrap_or(defaults.window),
            tags: self.tags.unwrap_or(defaults.tags),
            ..defaults
        };
        if settings.window == 0 {
            return Err(Error::setting("the window must admit at least 1 operation"));
        }
        if settings.tags > MOST_TAGS {
            return Err(Error::setting(format_args!(
                "{} tags are more than the {MOST_TAGS} that MPI promises",
                settings.tags
            )));
        }
        let shared_memory =
            setting(self.shared_memory, "COLLECTA_SHM", "0 or 1", switch)?.unwrap_or(true);
        let modes = "point-to-point, collective or automatic";
        let exchange_mode = setting(self.exchange_mode, "COLLECTA_EXCHANGE", modes, Mode::named)?
            .unwrap_or_default();
        let link = setting(self.link, "COLLECTA_LINK", "fabric, ethernet or slow", |name| {
            name.parse().ok()
        })?;
        let record = self.destination()?;
        Ok(Configuration { selector, exchange_mode, shared_memory, link, record, settings })
    }

    /// Checks that the settings given in code are those of the engine that exists.
    pub(super) fn check_against(&self, existing: &Configuration) -> Result<(), Error> {
        fn differs<T: PartialEq>(wanted: Option<T>, existing: T) -> bool {
            wanted.is_some_and(|wanted| wanted != existing)
        }
        let settings = &existing.settings;
        let record = existing.record.as_ref();
        let differences = [
            (
                "selector",
                differs(
                    self.selector.as_ref().map(Selector::fingerprint),
                    existing.selector.fingerprint(),
                ),
            ),
            ("exchange_mode", differs(self.exchange_mode, existing.exchange_mode)),
            ("shared_memory", differs(self.shared_memory, existing.shared_memory)),
            ("link", differs(self.link.map(Some), existing.link)),
            ("progress_thread", differs(self.progress_thread, settings.progress_thread)),
            ("check", differs(self.check, settings.check)),
            ("stall", differs(self.stall, settings.stall)),
            ("window", differs(self.window, settings.window)),
            ("tags", differs(self.tags, settings.tags)),
            (
                "record",
                differs(
                    self.record.clone(),
                    record.map(|it| it.folder.clone()).unwrap_or_default(),
                ),
            ),
            ("record_size", record.is_some_and(|it| differs(self.record_size, it.bytes))),
        ];
        match differences.iter().find(|(_, differs)| *differs) {
            Some((name, _)) => Err(Error::setting(format_args!(
                "the process's engine already exists, with another `{name}`"
            ))),
            None => Ok(()),
        }
    }
}

fn never_if_zero(stall: Duration) -> Duration {
    if stall.is_zero() { Duration::MAX } else { stall }
}

/// The value given in code, or else in the environment, where an empty one counts as none.
fn setting<T>(
    in_code: Option<T>,
    variable: &str,
    valid: &str,
    parse: impl Fn(&str) -> Option<T>,
) -> Result<Option<T>, Error> {
    let value = std::env::var_os(variable).unwrap_or_default();
    let value = value.to_string_lossy();
    if in_code.is_some() || value.trim().is_empty() {
        return Ok(in_code);
    }
    parse(value.trim())
        .map(Some)
        .ok_or_else(|| Error::setting(format_args!("{variable} is {value:?}; it must be {valid}")))
}
