//! Classes and their members. They are never unloaded, so compiled code can hold their addresses.

use std::cell::{Cell, OnceCell};

use cafebabe::attributes::AttributeData;
use cafebabe::constant_pool::LiteralConstant;
use cafebabe::{ClassAccessFlags, ClassFile, MethodAccessFlags};

use crate::code::{self, Bytecode, MethodBody};
use crate::compiler::Tier;
use crate::kind::Kind;
use crate::natives::Native;
use crate::vm::fatal;

pub const MAX_CLASSES: usize = 1 << 15;
pub const MAX_SELECTORS: usize = 1 << 15;

/// What an object's header points to. Its tables are large, so that a type test or a call through an interface needs no
/// search; the pages that are never written take no memory.
#[repr(C)]
pub struct Hub {
    pub class: Cell<Option<&'static Class>>,
    /// The `java.lang.Class`.
    pub mirror: Cell<u64>,
    /// In an array of references, the number of the elements' class.
    pub element: Cell<usize>,
    /// By the number of the other class.
    pub is_subtype: [Cell<bool>; MAX_CLASSES],
    /// By selector, filled on demand.
    pub methods: [Cell<Option<&'static Method>>; MAX_SELECTORS],
}

pub struct Class {
    /// As in a class file: `java/lang/String` or `[I`.
    pub name: String,
    pub number: usize,
    pub hub: &'static Hub,
    pub file: Option<&'static ClassFile<'static>>,
    pub superclass: Option<&'static Class>,
    /// All of them, nearest first, without the class itself.
    pub supertypes: Vec<&'static Class>,
    pub is_interface: bool,
    pub is_abstract: bool,
    pub layout: ObjectLayout,
    pub fields: OnceCell<Vec<Field>>,
    pub methods: OnceCell<Vec<Method>>,
    pub state: Cell<ClassState>,
}

pub enum ObjectLayout {
    Instance { size: u64, references: Vec<u64> },
    Array { kind: Kind, element: Option<&'static Class> },
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum ClassState {
    Failed,
    Loaded,
    /// With one thread, code that runs meanwhile may use the class.
    Initializing,
    Initialized,
}

pub struct Field {
    pub class: &'static Class,
    pub name: String,
    pub descriptor: String,
    pub kind: Kind,
    pub is_static: bool,
    pub is_final: bool,
    /// The offset in an object or, if it is static, the address.
    pub place: u64,
    pub constant: Option<&'static LiteralConstant<'static>>,
}

#[repr(C)]
pub struct Method {
    /// What compiled code calls, with the address of this `Method` before the arguments.
    pub entry: Cell<*const u8>,
    pub class: &'static Class,
    pub name: String,
    pub descriptor: String,
    pub flags: MethodAccessFlags,
    /// With the receiver.
    pub params: Vec<Kind>,
    pub result: Kind,
    pub source: MethodSource,
    pub body: OnceCell<MethodBody>,
    pub tier: Tier,
}

pub enum MethodSource {
    Abstract,
    Bytecode(Bytecode),
    Native(Native),
}

impl Class {
    pub fn address(&self) -> u64 {
        std::ptr::from_ref(self.hub).expose_provenance() as u64
    }

    pub fn is_subtype_of(&self, other: &Class) -> bool {
        self.hub.is_subtype[other.number].get()
    }

    /// Whether it can have no subtypes.
    pub fn is_final(&self) -> bool {
        match self.layout {
            ObjectLayout::Array { element, .. } => element.is_none_or(Class::is_final),
            _ => self.file.is_some_and(|file| file.access_flags.contains(ClassAccessFlags::FINAL)),
        }
    }

    pub fn fields(&self) -> &[Field] {
        self.fields.get().map_or(&[], Vec::as_slice)
    }

    pub fn methods(&self) -> &[Method] {
        self.methods.get().map_or(&[], Vec::as_slice)
    }

    pub fn own_method(&self, name: &str, descriptor: &str) -> Option<&Method> {
        self.methods().iter().find(|method| method.name == name && method.descriptor == descriptor)
    }

    pub fn lineage(&'static self) -> impl Iterator<Item = &'static Class> + Clone {
        std::iter::successors(Some(self), |class| class.superclass)
    }

    pub fn with_supertypes(&'static self) -> impl Iterator<Item = &'static Class> + Clone {
        [self].into_iter().chain(self.supertypes.iter().copied())
    }

    /// The nearest `fitting` method of a superclass, or else the most specific of an interface.
    pub fn find_method(
        &'static self,
        name: &str,
        descriptor: &str,
        is_fitting: impl Fn(&Method) -> bool,
    ) -> Option<&'static Method> {
        let own = |class: &'static Class| class.own_method(name, descriptor).filter(|method| is_fitting(method));
        self.lineage().find_map(own).or_else(|| {
            let inherited = self.supertypes.iter().copied().filter_map(own).filter(|method| method.is_virtual());
            let is_overridden = |method: &Method| {
                inherited.clone().any(|other| other.class != method.class && other.class.is_subtype_of(method.class))
            };
            inherited.clone().filter(|method| !is_overridden(method)).min_by_key(|method| method.is_abstract())
        })
    }

    pub fn package(&self) -> &str {
        self.name.rsplit_once('/').map_or("", |(package, _)| package)
    }

    /// As in the source: empty for an anonymous class.
    pub fn simple_name(&self) -> &str {
        let entry = self.file.iter().flat_map(|file| &file.attributes).find_map(|attribute| match &attribute.data {
            AttributeData::InnerClasses(entries) => entries.iter().find(|entry| entry.inner_class_info == self.name),
            _ => None,
        });
        let outermost = self.name.rsplit('/').next().unwrap_or_default();
        entry.map_or(outermost, |entry| entry.inner_name.as_deref().unwrap_or_default())
    }

    pub fn java_name(&self) -> String {
        self.name.replace('/', ".")
    }
}

impl PartialEq for Class {
    fn eq(&self, other: &Class) -> bool {
        self.number == other.number
    }
}

impl Method {
    pub fn address(&self) -> u64 {
        std::ptr::from_ref(self).expose_provenance() as u64
    }

    /// The inverse of [`Method::address`], for what comes back from compiled code.
    #[expect(unsafe_code)]
    pub fn at(address: u64) -> &'static Method {
        // SAFETY: Compiled code passes only the addresses of methods, which are never freed.
        unsafe { &*std::ptr::with_exposed_provenance(address as usize) }
    }

    pub fn is_static(&self) -> bool {
        self.flags.contains(MethodAccessFlags::STATIC)
    }

    pub fn is_virtual(&self) -> bool {
        !self.flags.intersects(MethodAccessFlags::STATIC | MethodAccessFlags::PRIVATE)
    }

    pub fn is_abstract(&self) -> bool {
        self.flags.contains(MethodAccessFlags::ABSTRACT)
    }

    pub fn body(&self) -> &MethodBody {
        self.body.get_or_init(|| match self.source {
            MethodSource::Bytecode(bytecode) => code::decode(bytecode, &self.params)
                .unwrap_or_else(|complaint| fatal(format_args!("can't run {self}: {complaint}"))),
            _ => fatal(format_args!("{self} has no implementation")),
        })
    }
}

impl PartialEq for Method {
    fn eq(&self, other: &Method) -> bool {
        std::ptr::eq(self, other)
    }
}

impl std::fmt::Display for Method {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "{}.{}{}", self.class.java_name(), self.name, self.descriptor)
    }
}
