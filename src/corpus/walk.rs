//! Finds the files under the corpus roots, and names their databases.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use walkdir::WalkDir;

use super::source::FileName;
use super::{Listing, Problem, Settings, fossilize, listing_of, loose, manifest, shader_test};

/// What is listed as a whole, with its database.
enum Unit {
    Archive(PathBuf),
    Manifest(PathBuf),
    ShaderTest(PathBuf),
    /// The loose shaders of one folder.
    Shaders(Vec<PathBuf>),
}

#[derive(Default)]
struct Found {
    units: Vec<(String, Unit)>,
    folders: BTreeMap<String, Vec<PathBuf>>,
    problems: Vec<Problem>,
    /// Absolute paths. Roots may overlap, and a file is read once.
    seen: HashSet<PathBuf>,
}

fn has_extension(path: &Path, wanted: &str) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case(wanted))
}

fn join(folder: &str, relative: &Path) -> String {
    let parts = relative.iter().map(|part| part.to_string_lossy());
    parts.fold(folder.to_owned(), |path, part| format!("{path}/{part}"))
}

impl Found {
    /// Whether the file is of a known kind. `database` names the file if it is an archive, and
    /// else its folder.
    fn add(&mut self, path: PathBuf, database: String) -> bool {
        if has_extension(&path, "foz") {
            self.units.push((database, Unit::Archive(path)));
        } else if has_extension(&path, "shader_test") {
            self.units.push((database, Unit::ShaderTest(path)));
        } else if FileName::of(&path).is_some_and(|name| name.is_shader()) {
            self.folders.entry(database).or_default().push(path);
        } else {
            return false;
        }
        true
    }

    fn add_folder(&mut self, root: &Path, anchor: &Path, root_name: &str) {
        let name = |path: &Path| join(root_name, path.strip_prefix(root).unwrap_or(path));
        let absolute = |path: &Path| anchor.join(path.strip_prefix(root).unwrap_or(path));
        let mut walk = WalkDir::new(root).follow_links(true).sort_by_file_name().into_iter();
        while let Some(item) = walk.next() {
            let entry = match item {
                Ok(entry) => entry,
                Err(error) => {
                    self.problems.push(walk_problem(&error, root));
                    continue;
                }
            };
            let path = entry.path();
            let hidden = entry.depth() > 0 && entry.is_hidden();
            if !entry.file_type().is_dir() {
                let is_archive = has_extension(path, "foz");
                let database = name(if is_archive { path } else { path.parent().unwrap_or(root) });
                _ = !hidden
                    && self.seen.insert(absolute(path))
                    && self.add(path.to_owned(), database);
            } else if hidden {
                walk.skip_current_dir();
            } else if path.join(manifest::FILE_NAME).exists() {
                let manifest = path.join(manifest::FILE_NAME);
                if self.seen.insert(absolute(&manifest)) {
                    self.units.push((name(path), Unit::Manifest(manifest)));
                }
                walk.skip_current_dir();
            }
        }
    }
}

fn walk_problem(error: &walkdir::Error, root: &Path) -> Problem {
    let path = error.path().unwrap_or(root);
    match error.io_error() {
        None => Problem::harmless(path.display(), "this link leads back to a folder above it"),
        // A link to nowhere loses nothing unless its name promises shaders.
        Some(cause) if path.is_symlink() && !Found::default().add(path.into(), String::new()) => {
            Problem::harmless(path.display(), format_args!("cannot follow the link: {cause}"))
        }
        Some(cause) => Problem::new(path.display(), cause),
    }
}

/// The last `count` components of a path.
fn tail(path: &Path, count: usize) -> String {
    let parts: Vec<_> = path.iter().skip(1).map(|part| part.to_string_lossy()).collect();
    parts[parts.len().saturating_sub(count)..].join("/")
}

/// The absolute path of what a root's databases are named from: an archive, or else a folder.
fn anchor(root: &Path) -> std::io::Result<PathBuf> {
    let named = match root.metadata()?.is_dir() || has_extension(root, "foz") {
        true => root,
        false => root.parent().unwrap_or(root),
    };
    // The last component stays as typed, even if it is a link.
    match (named.parent(), named.file_name()) {
        (Some(parent), Some(name)) => Ok(Path::new(".").join(parent).canonicalize()?.join(name)),
        _ => Path::new(".").join(named).canonicalize(),
    }
}

pub fn list(roots: &[PathBuf], settings: Arc<Settings>) -> Result<Listing, Problem> {
    let mut anchored: Vec<(&PathBuf, PathBuf)> = Vec::new();
    for root in roots {
        anchored.push((root, anchor(root).map_err(|cause| Problem::new(root.display(), cause))?));
    }
    let mut found = Found::default();
    for (root, anchor) in &anchored {
        // Two roots of one name are told apart by the folders above them.
        let clashes = |&count: &usize| {
            let name = tail(anchor, count);
            anchored.iter().any(|(_, other)| other != anchor && tail(other, count) == name)
        };
        let depth = anchor.iter().count();
        let name = tail(anchor, (1..depth).find(|count| !clashes(count)).unwrap_or(depth));
        if root.is_dir() {
            found.add_folder(root, anchor, &name);
            continue;
        }
        let file_name = root.file_name().filter(|_| !has_extension(root, "foz"));
        if !found.seen.insert(anchor.join(file_name.unwrap_or_default())) {
            continue;
        }
        if has_extension(root, "toml") {
            found.units.push((name, Unit::Manifest(root.to_path_buf())));
        } else if !found.add(root.to_path_buf(), name) {
            let cause = "not a known kind of file: expected .foz, .spv, .spvasm, .shader_test, a \
                         manifest, or GLSL or HLSL with its stage in its name (a.frag, a.frag.hlsl)";
            return Err(Problem::new(root.display(), cause));
        }
    }

    let Found { mut units, folders, problems, .. } = found;
    units.extend(folders.into_iter().map(|(database, files)| (database, Unit::Shaders(files))));
    let entries = units.into_iter().flat_map(move |(database, unit)| {
        let (database, settings) = (Arc::from(database), settings.clone());
        listing_of(match unit {
            Unit::Archive(path) => fossilize::list(path, database, settings),
            Unit::Manifest(path) => manifest::list(&path, &database, settings),
            Unit::ShaderTest(path) => shader_test::list(path, database, settings),
            Unit::Shaders(files) => Ok(loose::list(files, database, settings)),
        })
    });
    Ok(Box::new(problems.into_iter().map(Err).chain(entries)))
}
