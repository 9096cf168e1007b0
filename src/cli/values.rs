//! How flags spell the values of types that know nothing of the command line.

use clap::ValueEnum;
use clap::builder::PossibleValue;

use crate::argocd::RulesFrom;
use crate::cycle::Prove;
use crate::daemon::TlsVersion;
use crate::deliver::{CommitMethod, CommitPer};

macro_rules! spell {
    ($type:ty { $($variant:ident => $value:expr,)* }) => {
        impl ValueEnum for $type {
            fn value_variants<'a>() -> &'a [Self] {
                &[$(Self::$variant,)*]
            }

            fn to_possible_value(&self) -> Option<PossibleValue> {
                Some(match self { $(Self::$variant => PossibleValue::from($value),)* })
            }
        }
    };
}

spell!(RulesFrom { Annotations => "annotations", Resources => "resources", });
spell!(Prove { Auto => "auto", Always => "always", Never => "never", });
spell!(CommitPer { Application => "application", Push => "push", });
spell!(CommitMethod { Git => "git", Api => "api", });
spell!(TlsVersion {
    Twelve => PossibleValue::new("1.2")
        .aliases(["1.0", "1.1", "tls1.1", "tls1.2"])
        .help("Older versions are not spoken, so they mean this one"),
    Thirteen => PossibleValue::new("1.3").alias("tls1.3"),
});
