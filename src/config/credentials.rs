//! Takes credentials out of headers and URLs before they are recorded or shown.

pub const WITHHELD: &str = "<withheld>";

/// Replaces a template's literal text with [`WITHHELD`]. Variable names and a `Bearer` or `Basic` prefix are kept.
pub(super) fn without_literals(template: &str) -> String {
    let withhold =
        |text: &str| if matches!(text, "" | "Bearer " | "Basic ") { text.to_owned() } else { WITHHELD.into() };
    let mut kept = String::new();
    let mut rest = template;
    while let Some((before, (inside, after))) = rest.split_once("${").and_then(|(a, b)| Some((a, b.split_once('}')?))) {
        let inside = inside.split_once(":-").map_or(inside.into(), |(name, or)| format!("{name}:-{}", withhold(or)));
        kept += &format!("{}${{{inside}}}", withhold(before));
        rest = after;
    }
    kept + &withhold(rest)
}

/// Withholds the user, password and query values of a URL. Other text, a line of shell included, is left as it is.
pub fn without_credentials(text: &str) -> String {
    let Some((scheme, rest)) =
        text.split_once("://").filter(|_| !text.contains(|c: char| c.is_whitespace() || ";|`(".contains(c)))
    else {
        return text.to_owned();
    };
    let (address, query) = rest.split_once('?').map_or((rest, None), |(address, query)| (address, Some(query)));
    let (host, path) = address.split_at(address.find(['/', '\\', '#']).unwrap_or(address.len()));
    let host =
        host.rsplit_once('@').map_or(host.to_owned(), |(user, host)| format!("{}@{host}", without_literals(user)));
    let pairs = query.into_iter().flat_map(|query| query.split('&')).enumerate().map(|(index, pair)| {
        let (name, value) = pair.split_at(pair.find('=').map_or(0, |equals| equals + 1));
        format!("{}{name}{}", if index == 0 { '?' } else { '&' }, without_literals(value))
    });
    format!("{scheme}://{host}{path}{}", pairs.collect::<String>())
}
