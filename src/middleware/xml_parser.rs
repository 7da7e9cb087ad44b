//! Turns an XML reply into a map. No DTD is read, so no entity is fetched or expanded.

use std::collections::HashSet;
use std::fmt::Display;

use quick_xml::escape::resolve_xml_entity;
use quick_xml::events::{BytesRef, BytesStart, Event};
use quick_xml::{Reader, XmlVersion};

use super::{Invocation, Middleware};
use crate::error::{Error, ErrorKind, Result};
use crate::formats::read_names;
use crate::value::{Key, Map, Value};

/// Unlike other blocks, this one only adjusts its middleware, which applies without it.
pub(super) const XML_BLOCK: &str = "XmlConfig";

pub(super) struct XmlParser;

impl Middleware for XmlParser {
    fn name(&self) -> &str {
        "XMLParser"
    }

    fn pattern(&self) -> &str {
        "http:*"
    }

    fn transform(&self, data: Value, call: &Invocation<'_>) -> Result<Value> {
        let text = data.as_str().unwrap_or_default().trim_start();
        let content_type = call.content_type.unwrap_or_default().to_ascii_lowercase();
        let declared = content_type.contains("/xml") || content_type.contains("+xml");
        let reader = XmlReader::new(call.options(XML_BLOCK)?, call.limits.nesting)?;
        let parse = |text| reader.read(text, || Ok(()));
        if !text.starts_with('<') {
            Ok(data)
        } else if declared {
            parse(text).map_err(|error| error.context("in the reply"))
        } else if text.starts_with("<?xml") || content_type.is_empty() {
            // Only a guess, so what doesn't parse stays text.
            Ok(parse(text).unwrap_or(data))
        } else {
            Ok(data)
        }
    }
}

#[derive(Default, serde::Deserialize)]
#[serde(default)]
pub(crate) struct XmlOptions {
    lists: Value,
}

/// Whether a map in this call's data would have come from XML.
pub(super) fn may_have_made(call: &Invocation<'_>) -> bool {
    let content_type = call.content_type.unwrap_or_default().to_ascii_lowercase();
    call.matches(XmlParser.pattern()) && !content_type.contains("json")
}

/// An element whose end tag is still to come.
#[derive(Default)]
struct Element {
    name: Key,
    entries: Map,
    text: String,
}

impl Element {
    fn open(tag: &BytesStart<'_>) -> Result<Self> {
        let mut entries = Map::new();
        // The reader's own search for repeated attributes is quadratic.
        for attribute in tag.attributes().with_checks(false) {
            let attribute = attribute.map_err(malformed)?;
            let value = attribute.normalized_value(XmlVersion::Implicit1_0);
            let key = Key::const_new("@") + attribute.key.0;
            if entries.insert(&key, &*value.map_err(malformed)?).is_some() {
                return Err(malformed(format!("the attribute `{key}` is repeated")));
            }
        }
        Ok(Self {
            name: tag.name().0.into(),
            entries,
            text: String::new(),
        })
    }

    /// An entity that XML doesn't predefine stays as it was written.
    fn add_reference(&mut self, reference: &BytesRef<'_>) -> Result<()> {
        let name: &str = reference;
        match reference.resolve_char_ref().map_err(malformed)? {
            Some(character) => self.text.push(character),
            None => match resolve_xml_entity(name) {
                Some(text) => self.text.push_str(text),
                None => self.text.extend(["&", name, ";"]),
            },
        }
        Ok(())
    }

    fn add_child(&mut self, mut child: Self, lists: &HashSet<String>) {
        let text = Some(child.text.trim_ascii()).filter(|text| !text.is_empty());
        let value = if child.entries.is_empty() {
            match text {
                Some(text) if text.len() == child.text.len() => Value::String(child.text),
                text => Value::from(text),
            }
        } else {
            child.entries.extend(text.map(|text| ("#text", text)));
            Value::Map(child.entries)
        };
        match self.entries.get_mut(&child.name) {
            Some(Value::List(siblings)) => siblings.push(value),
            Some(first) => *first = Value::List(vec![std::mem::take(first), value]),
            None if lists.contains(child.name.as_str()) => {
                self.entries.push_new(&child.name, Value::List(vec![value]))
            }
            None => self.entries.push_new(&child.name, value),
        }
    }
}

pub(crate) struct XmlReader {
    /// The elements that are lists even when there is one.
    lists: HashSet<String>,
    nesting: usize,
}

impl XmlReader {
    pub fn new(options: XmlOptions, nesting: usize) -> Result<Self> {
        let lists = match &options.lists {
            Value::Null => HashSet::new(),
            names => read_names("lists", names)?.into_iter().collect(),
        };
        Ok(Self { lists, nesting })
    }

    /// `check` is called before each tag and text, and its error ends the reading.
    pub fn read(&self, text: &str, check: impl Fn() -> Result<()>) -> Result<Value> {
        let nesting = self.nesting;
        let too_deep = || {
            ErrorKind::Limit.because(format!("the XML is nested more than {nesting} levels deep"))
        };
        let mut reader = Reader::from_str(text);
        let mut current = Element::default();
        let mut parents = Vec::new();
        loop {
            check()?;
            match reader.read_event().map_err(malformed)? {
                Event::Start(_) if parents.len() >= nesting => return Err(too_deep()),
                Event::Start(tag) => {
                    parents.push(std::mem::replace(&mut current, Element::open(&tag)?));
                }
                Event::End(_) => {
                    let parent = parents.pop().ok_or_else(|| malformed("a stray end tag"))?;
                    let child = std::mem::replace(&mut current, parent);
                    current.add_child(child, &self.lists);
                }
                Event::Empty(tag) => current.add_child(Element::open(&tag)?, &self.lists),
                // Space before an element's text would be trimmed, so it needs no room.
                Event::Text(text) if current.text.is_empty() && text.trim_ascii().is_empty() => {}
                Event::Text(text) => current.text.push_str(&text.xml10_content()),
                Event::CData(text) => current.text.push_str(&text.xml10_content()),
                Event::GeneralRef(reference) => current.add_reference(&reference)?,
                Event::Comment(_) | Event::Decl(_) | Event::PI(_) | Event::DocType(_) => {}
                Event::Eof => break,
            }
        }
        if !parents.is_empty() {
            return Err(malformed(format!("`<{}>` is never closed", current.name)));
        }
        if !current.text.trim().is_empty() {
            return Err(malformed("there is text outside the root element"));
        }
        // Repeated children add a level that the tags don't show.
        let document = Value::Map(current.entries);
        if document.height() > nesting {
            return Err(too_deep());
        }
        Ok(document)
    }
}

fn malformed(why: impl Display) -> Error {
    ErrorKind::FenceError.because(format!("the text is not well-formed XML: {why}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str, nesting: usize) -> Result<Value> {
        XmlReader::new(XmlOptions::default(), nesting)?.read(text, || Ok(()))
    }

    #[test]
    fn attributes_text_and_repeated_children_are_kept() {
        let xml = "<a x='1&amp;'>\n <b>one &#233; two</b><b y='2'><![CDATA[<c>]]></b><d/></a>";
        let expected = r##"{"a":{"@x":"1&","b":["one é two",{"@y":"2","#text":"<c>"}],"d":null}}"##;
        assert_eq!(parse(xml, 100).unwrap().to_string(), expected);
    }

    #[test]
    fn declared_entities_are_not_expanded() {
        let xml = r#"<!DOCTYPE a [<!ENTITY e SYSTEM "notes.txt">]><a>&e;</a>"#;
        assert_eq!(parse(xml, 100), Ok(map! {"a" => "&e;"}.into()));
    }

    #[test]
    fn broken_or_deep_documents_are_refused() {
        for xml in ["<a>", "<a></b>", "</a>", "<a/>b", "<a x='1' x='2'/>"] {
            assert_eq!(parse(xml, 100).unwrap_err().kind(), ErrorKind::FenceError);
        }
        let deep = parse(&"<a>".repeat(100_000), 100).unwrap_err();
        assert_eq!(deep.kind(), ErrorKind::Limit);
    }
}
