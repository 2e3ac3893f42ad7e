//! A world: source, dependencies, conditions and at most one mutant.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// The digest of evidence that was merged in, until it has been replayed here. No world has it.
pub const ELSEWHERE: &str = "elsewhere";

/// The source and dependencies that evidence was gathered in.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct World {
    /// Changes when the source, the runtime or an installed package does.
    pub digest: String,
    /// The runtime and its version, for people.
    pub runtime: String,
    /// Versions of the installed packages that the module loads.
    pub dependencies: BTreeMap<String, String>,
    /// What loading the module does that a guard must not.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub harm: Option<String>,
}

impl World {
    pub fn is_elsewhere(&self) -> bool {
        self.digest.starts_with(ELSEWHERE)
    }

    /// Marks it as not yet replayed here, and keeps the digest that it had.
    pub fn mark_as_elsewhere(&mut self) {
        if !self.is_elsewhere() {
            self.digest = format!("{ELSEWHERE} {}", self.digest);
        }
    }

    pub fn digest_elsewhere(&self) -> Option<&str> {
        self.digest.strip_prefix(ELSEWHERE)?.strip_prefix(' ')
    }

    /// With what loading the module showed.
    pub fn loaded(self, dependencies: &BTreeMap<String, String>, effects: &[crate::Effect]) -> Self {
        let harm = effects.iter().find(|effect| effect.is_blocked()).map(ToString::to_string);
        Self { dependencies: dependencies.clone(), harm, ..self }
    }
}

/// What should make no difference to a steady result.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Conditions {
    pub hash_seed: u32,
    pub random_seed: u32,
    /// Where the virtual clock starts, in seconds since 1970.
    pub clock: i64,
    /// A POSIX `TZ` string, which needs no zone database.
    pub zone: String,
    /// Microseconds between two reads of the clock. It is part of the clock.
    #[serde(default)]
    pub tick: u32,
    #[serde(default)]
    pub locale: String,
    /// Names the working, home and temporary folders.
    #[serde(default)]
    pub folder: u32,
    /// What a shell or a CI service sets without being asked.
    #[serde(default)]
    pub environment: BTreeMap<String, String>,
    /// The order of a folder's entries: 0 is sorted, 1 reversed, and the rest seed a shuffle.
    #[serde(default)]
    pub listing: u32,
    /// Seeds the delays of threads. With 0 there are none.
    #[serde(default)]
    pub schedule: u32,
    /// Whether cases run as their guards would: with the shared random generator seeded, and the variables that
    /// they read set as in the baseline. An import still meets the conditions.
    #[serde(default)]
    pub held: bool,
}

/// One of the [`Conditions`]. Each can be varied without the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Condition {
    HashSeed,
    RandomSeed,
    Clock,
    Zone,
    Locale,
    Folder,
    Environment,
    Listing,
    Schedule,
}

impl Condition {
    pub const ALL: [Self; 9] = [
        Self::HashSeed,
        Self::RandomSeed,
        Self::Clock,
        Self::Zone,
        Self::Locale,
        Self::Folder,
        Self::Environment,
        Self::Listing,
        Self::Schedule,
    ];
}

impl std::fmt::Display for Condition {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(match self {
            Self::HashSeed => "hash seed",
            Self::RandomSeed => "random seed",
            Self::Clock => "clock",
            Self::Zone => "time zone",
            Self::Locale => "locale",
            Self::Folder => "folder",
            Self::Environment => "environment",
            Self::Listing => "listing order",
            Self::Schedule => "schedule",
        })
    }
}

/// A Sunday in June 2031, at 11:30.
const BASELINE_CLOCK: i64 = 1_939_289_400;
/// On both sides of the baseline, but none long past: no test will ever run then.
const CLOCKS: [i64; 12] = [
    2_244_252_003, // Tue 2041-02-12 03:20
    1_854_298_030, // Wed 2028-10-04 18:47
    2_088_018_317, // Sat 2036-03-01 21:05
    1_798_758_624, // Thu 2026-12-31 23:10
    1_961_656_831, // Sun 2032-02-29 08:40
    2_447_158_538, // Fri 2047-07-19 14:15
    1_861_921_545, // Mon 2029-01-01 00:25
    2_046_321_052, // Sun 2034-11-05 06:30
    2_166_886_559, // Tue 2038-08-31 16:55
    1_807_956_666, // Sat 2027-04-17 10:10
    2_347_907_773, // Thu 2044-05-26 20:35
    1_915_188_680, // Mon 2030-09-09 12:50
];
/// As on real machines, the time between two reads varies by orders of magnitude.
const TICKS: [u32; 3] = [1, 300_000, 2_000];
const ZONES: [&str; 5] =
    ["EST5EDT,M3.2.0,M11.1.0", "IST-5:30", "NZST-12NZDT,M9.5.0,M4.1.0/3", "HST10", "CET-1CEST,M3.5.0,M10.5.0/3"];
const LOCALES: [&str; 3] = ["en_US.UTF-8", "de_DE.UTF-8", "C"];
const ENVIRONMENTS: [&[(&str, &str)]; 3] = [
    &[
        ("USER", "dev"),
        ("LOGNAME", "dev"),
        ("SHELL", "/bin/zsh"),
        ("TERM", "xterm-256color"),
        ("COLUMNS", "132"),
        ("LINES", "50"),
    ],
    &[("USER", "runner"), ("LOGNAME", "runner"), ("SHELL", "/bin/bash"), ("TERM", "dumb"), ("CI", "true")],
    &[
        ("USER", "root"),
        ("HOSTNAME", "build"),
        ("TERM", "xterm"),
        ("COLUMNS", "100"),
        ("LINES", "30"),
        ("EDITOR", "vi"),
    ],
];

impl Conditions {
    /// The conditions of the search.
    pub fn baseline() -> Self {
        Self {
            hash_seed: 0,
            random_seed: 0,
            clock: BASELINE_CLOCK,
            zone: "UTC0".to_owned(),
            tick: 10,
            locale: "C.UTF-8".to_owned(),
            folder: 0,
            environment: BTreeMap::new(),
            listing: 0,
            schedule: 0,
            held: false,
        }
    }

    /// 0 is the baseline. Each of the others differs from it in every condition.
    pub fn varied(index: u32) -> Self {
        const LAP: i64 = 38 * 86_400 + 5 * 3_600 + 1_021;
        let Some(at) = (index as usize).checked_sub(1) else { return Self::baseline() };
        let variables = ENVIRONMENTS[at % ENVIRONMENTS.len()].iter();
        Self {
            hash_seed: index,
            random_seed: index,
            clock: CLOCKS[at % CLOCKS.len()] + (at / CLOCKS.len()) as i64 * LAP,
            zone: ZONES[at % ZONES.len()].to_owned(),
            tick: TICKS[at % TICKS.len()],
            locale: LOCALES[at % LOCALES.len()].to_owned(),
            folder: index,
            environment: variables.map(|(name, value)| ((*name).to_owned(), (*value).to_owned())).collect(),
            listing: if index <= 2 { 1 } else { index },
            schedule: index,
            held: false,
        }
    }

    /// These conditions, but for `which`, which are taken from `other`.
    pub fn with(&self, other: &Self, which: &[Condition]) -> Self {
        let mut mixed = self.clone();
        for condition in which {
            match condition {
                Condition::HashSeed => mixed.hash_seed = other.hash_seed,
                Condition::RandomSeed => mixed.random_seed = other.random_seed,
                Condition::Clock => (mixed.clock, mixed.tick) = (other.clock, other.tick),
                Condition::Zone => mixed.zone.clone_from(&other.zone),
                Condition::Locale => mixed.locale.clone_from(&other.locale),
                Condition::Folder => mixed.folder = other.folder,
                Condition::Environment => mixed.environment.clone_from(&other.environment),
                Condition::Listing => mixed.listing = other.listing,
                Condition::Schedule => mixed.schedule = other.schedule,
            }
        }
        mixed
    }

    /// One condition with its value, such as `hash seed 3`.
    pub fn describe(&self, condition: Condition) -> String {
        let value = match condition {
            Condition::HashSeed => self.hash_seed.to_string(),
            Condition::RandomSeed => self.random_seed.to_string(),
            Condition::Clock => format!("at {}", moment(self.clock)),
            Condition::Zone => self.zone.clone(),
            Condition::Locale => self.locale.clone(),
            Condition::Folder => format!("work{}", self.folder),
            Condition::Environment if self.environment.is_empty() => "empty".to_owned(),
            Condition::Environment => {
                self.environment.iter().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join(" ")
            }
            Condition::Listing => ["sorted", "reversed", "shuffled"][self.listing.min(2) as usize].to_owned(),
            Condition::Schedule if self.schedule == 0 => "without delays".to_owned(),
            Condition::Schedule => format!("with delayed threads (seed {})", self.schedule),
        };
        format!("{condition} {value}")
    }
}

fn moment(seconds: i64) -> String {
    let (days, minutes) = (seconds.div_euclid(86_400), seconds.rem_euclid(86_400) / 60);
    let weekday = ["Thu", "Fri", "Sat", "Sun", "Mon", "Tue", "Wed"][days.rem_euclid(7) as usize];
    // Years are counted from March, so that a leap day comes last.
    let (era, day) = ((days + 719_468).div_euclid(146_097), (days + 719_468).rem_euclid(146_097));
    let year = (day - day / 1460 + day / 36_524 - day / 146_096) / 365;
    let day = day - (365 * year + year / 4 - year / 100);
    let month = (5 * day + 2) / 153;
    let (year, month, day) = (era * 400 + year + month / 10, (month + 2) % 12 + 1, day - (153 * month + 2) / 5 + 1);
    format!("{weekday} {year}-{month:02}-{day:02} {:02}:{:02} UTC", minutes / 60, minutes % 60)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_condition_varies_and_does_so_alone() {
        let baseline = Conditions::baseline();
        for other in (1..30).map(Conditions::varied) {
            assert_eq!(baseline.with(&other, &Condition::ALL), other);
            for one in Condition::ALL {
                let mixed = baseline.with(&other, &[one]);
                let changed = Condition::ALL.into_iter().filter(|it| mixed.describe(*it) != baseline.describe(*it));
                assert_eq!(changed.collect::<Vec<_>>(), [one]);
            }
        }
    }

    #[test]
    fn the_clock_is_described_as_a_date() {
        assert_eq!(Conditions::baseline().describe(Condition::Clock), "clock at Sun 2031-06-15 11:30 UTC");
        assert_eq!(Conditions::varied(5).describe(Condition::Clock), "clock at Sun 2032-02-29 08:40 UTC");
    }
}
