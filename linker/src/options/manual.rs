//! The option table as `--help`, as `docs/options.md` and as a manual page.

use super::table::{GROUPS, Spec};

const INTRODUCTION: &str = "thinweld takes ld64's command line. An argument @FILE stands for the arguments in FILE, \
    quoted as in a shell.\nAn option that is not listed is an error.\n";

const ORIGIN: &str = "Made from the option table: UPDATE_DOCS=1 cargo test -p thinweld";

const ENVIRONMENT: &[(&str, &str)] = &[
    (
        "MACOSX_DEPLOYMENT_TARGET, IPHONEOS_DEPLOYMENT_TARGET, TVOS_DEPLOYMENT_TARGET, XROS_DEPLOYMENT_TARGET",
        "The oldest system to run on, if no option sets it",
    ),
    ("NO_COLOR", "Unless it is empty, do not colour messages"),
    ("THINWELD_FAIL_IN", "Rehearse an internal error in the function of this name"),
];

/// `row` is given spellings and their meaning.
fn describe(heading: impl Fn(&str) -> String, row: impl Fn(&str, &str) -> String) -> String {
    let rows = |specs: &[Spec]| specs.iter().map(|spec| row(spec.usage, spec.help)).collect::<String>();
    let groups = GROUPS.iter().map(|(title, specs)| heading(title) + &rows(specs));
    let variables = ENVIRONMENT.iter().map(|(names, meaning)| row(names, meaning));
    [INTRODUCTION.to_owned()].into_iter().chain(groups).chain([heading("Environment")]).chain(variables).collect()
}

pub fn help() -> String {
    let row = |usage: &str, help: &str| {
        let padding = 39_usize.saturating_sub(usage.rsplit(", ").next().map_or(0, str::len));
        format!("  {}{:padding$} {help}\n", usage.replace(", ", "\n  "), "")
    };
    let options = describe(|title| format!("\n{title}:\n"), row);
    format!("Usage: thinweld [OPTION | FILE]...\n\n{options}")
}

/// The text of `docs/options.md`.
pub fn reference_page() -> String {
    let options = describe(
        |title| format!("\n## {title}\n\n| Option | Meaning |\n|---|---|\n"),
        |usage, help| {
            format!("| `{}` | {} |\n", usage.replace(", ", "`, `"), help.replace('_', "\\_").replace('*', "\\*"))
        },
    );
    format!("# Options\n\n<!-- {ORIGIN} -->\n\n{options}")
}

/// The text of `docs/thinweld.1`.
pub fn manual_page() -> String {
    let text = |plain: &str| plain.replace('\\', "\\e").replace('-', "\\-");
    let options = describe(
        |title| format!(".SS \"{title}\"\n"),
        |usage, help| format!(".TP\n\\fB{}\\fR\n\\&{}.\n", text(usage).replace(", ", "\\fR, \\fB"), text(help)),
    );
    let (version, summary) = (crate::identity::NAME_AND_VERSION, text(env!("CARGO_PKG_DESCRIPTION")));
    format!(
        r#".\" {ORIGIN}
.TH THINWELD 1 "" "{version}"
.nh
.ad l
.SH NAME
thinweld \- {summary}
.SH SYNOPSIS
.B thinweld
.RI [ OPTION " | " FILE ]...
.br
.B clang \-fuse\-ld=thinweld \-flto=thin
.IR FILE ...
.SH DESCRIPTION
thinweld links objects, archives, libraries and LLVM bitcode for Apple's systems on x86\-64 and arm64.
It compiles the bitcode itself, and never loads LLVM.
clang finds it as
.BR ld64.thinweld ,
which
.B \-\-install\-links
makes.
.SH OPTIONS
{options}.SH "EXIT STATUS"
0 if the link succeeds, and 1 if it fails.
A link that fails leaves the previous output as it was.
.SH "SEE ALSO"
.BR clang (1),
.BR dsymutil (1),
.B thinweld\-lto \-\-help
"#
    )
}
