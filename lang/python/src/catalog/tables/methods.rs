//! What the members of numpy and pandas, and the names of columns, give away.

use ecg_evidence::Element;

/// Members that no other library has, so that they show a table even in a file that never imports pandas.
pub const UNMISTAKABLE: &[&str] =
    &["iloc", "iterrows", "itertuples", "sort_values", "dropna", "fillna", "value_counts", "reset_index", "pct_change"];
pub const OF_FRAMES: &str = "columns iterrows itertuples merge pivot pivot_table melt assign set_index select_dtypes";
pub const OF_PANDAS: &str = "loc groupby rolling ewm expanding shift resample isna isnull notna notnull idxmax idxmin \
    nunique isin str dt to_numpy to_frame cummax cummin drop_duplicates nlargest nsmallest ffill bfill empty between";
pub const OF_ARRAYS: &str =
    "shape ndim dtype reshape ravel flatten T dot argmax argmin argsort astype mean std sum cumsum";
/// They give a table with the same columns, or some of its cells.
pub const KEEPING: &str = "copy dropna fillna ffill bfill sort_values sort_index reset_index drop_duplicates head tail loc \
    iloc at iat values to_numpy groupby rolling ewm expanding resample shift where mask query assign merge join set_index \
    drop rename reindex nlargest nsmallest sample min max first last sum mean abs round clip cumsum diff unique tolist \
    iterrows itertuples";
pub const ON_NUMBERS: &str = "mean std var median quantile cumsum cumprod prod round abs clip pct_change rolling ewm \
    expanding sum mul div pow corr cov nlargest nsmallest";
pub const ON_TEXT: &str = "str strip lower upper title split startswith endswith";
pub const ON_MOMENTS: &str = "dt year month day hour weekday dayofweek date strftime to_period normalize";
/// Their first argument names columns.
pub const TAKING_COLUMNS: &str =
    "groupby sort_values set_index drop_duplicates duplicated explode value_counts get pop";
pub const NAMING_COLUMNS: &str = "by on subset columns index values id_vars value_vars left_on";
/// The rest of a frame's members, which are no columns.
const OTHERS: &str = "index size apply map agg aggregate transform count any all items keys to_dict to_csv to_json \
    to_string to_list dtypes name replace pipe describe info insert filter stack unstack rank astype update squeeze add \
    sub eq ne lt le gt ge mode interpolate eval equals plot style attrs axes transpose append take";

pub fn lists(names: &str, name: &str) -> bool {
    names.split_ascii_whitespace().any(|it| it == name)
}

pub fn is_member(name: &str) -> bool {
    let all = [OF_FRAMES, OF_PANDAS, OF_ARRAYS, KEEPING, ON_NUMBERS, TAKING_COLUMNS, OTHERS];
    name.starts_with('_') || UNMISTAKABLE.contains(&name) || all.iter().any(|names| lists(names, name))
}

pub fn element_named(column: &str) -> Option<Element> {
    const WORDS: [(&str, Element); 5] = [
        ("id count quantity qty units year age number rank", Element::Int),
        ("date time timestamp datetime at on day created updated", Element::Moment),
        (
            "name region category city country status type kind label group customer product sku code email",
            Element::Text,
        ),
        ("price amount value cost total rate score weight revenue sales open high low close volume", Element::Float),
        ("is has active flag", Element::Bool),
    ];
    let lower = column.to_lowercase();
    let named = |word: &str| WORDS.iter().find(|(words, _)| lists(words, word)).map(|(_, element)| *element);
    lower.rsplit(['_', ' ']).find_map(named)
}
