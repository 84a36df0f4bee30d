//! Loads, links and initializes classes. No Java code runs, and nothing is collected, before initialization.

use std::cell::{Cell, OnceCell, RefCell};
use std::cmp::Reverse;

use cafebabe::attributes::{AttributeData, AttributeInfo};
use cafebabe::{ClassAccessFlags, ClassFile, FieldAccessFlags, MethodAccessFlags};
use rustc_hash::FxHashMap;

use crate::class::{Class, ClassState, Field, MAX_CLASSES, MAX_SELECTORS, Method, MethodSource, ObjectLayout};
use crate::code::{self, Bytecode, MemberName};
use crate::kind::{Kind, descriptor_of, name_of, signature};
use crate::object::{self, HEADER};
use crate::vm::{Outcome, Vm, fatal};

const LIBRARY: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/library.rs"));
pub const OBJECT: &str = "java/lang/Object";

#[derive(Default)]
pub struct Classes {
    /// `None` while its supertypes are being loaded.
    by_name: RefCell<FxHashMap<String, Option<&'static Class>>>,
    pub all: RefCell<Vec<&'static Class>>,
    selectors: RefCell<Vec<MethodSelector>>,
}

/// What a virtual call asks of its receiver.
#[derive(PartialEq)]
struct MethodSelector {
    name: &'static str,
    descriptor: &'static str,
    /// Where a method must be, to override one that is private to its package.
    package: Option<&'static str>,
}

/// All that a class needs before its methods.
#[derive(Default)]
pub struct ClassOutline<'a> {
    pub name: &'a str,
    pub file: Option<&'static ClassFile<'static>>,
    /// The superclass first.
    pub parents: Vec<&'static Class>,
    /// The name, descriptor and flags of each.
    pub fields: Vec<(String, String, FieldAccessFlags)>,
    pub array: Option<ObjectLayout>,
}

impl Vm {
    pub fn class(&self, name: &str) -> &'static Class {
        match self.classes.by_name.borrow().get(name) {
            Some(Some(class)) => return class,
            Some(None) => fatal(format_args!("the class {} inherits from itself", name.replace('/', "."))),
            None => {}
        }
        self.classes.by_name.borrow_mut().insert(name.into(), None);
        match name.strip_prefix('[') {
            Some(element) => self.make_array_class(name, element),
            None => self.load(name),
        }
    }

    fn read_class_file(&self, name: &str) -> &'static [u8] {
        if LIBRARY.is_empty() {
            fatal("this build has no class library: install a JDK, and build it again");
        }
        let built_in = LIBRARY.iter().find(|&&(class, _)| class == name).map(|&(_, bytes)| bytes);
        let read = |folder: std::path::PathBuf| std::fs::read(folder.join(format!("{name}.class"))).ok();
        let found = built_in.or_else(|| Some(std::env::split_paths(&self.options.class_path).find_map(read)?.leak()));
        found.unwrap_or_else(|| fatal(format_args!("the class {} is missing", name.replace('/', "."))))
    }

    fn load(&self, name: &str) -> &'static Class {
        let file = cafebabe::parse_class(self.read_class_file(name));
        let file = file.unwrap_or_else(|error| fatal(format_args!("{name}.class is malformed: {error}")));
        let file: &'static ClassFile = Box::leak(Box::new(file));
        if *file.this_class != *name {
            fatal(format_args!("{name}.class holds another class, {}", file.this_class));
        }
        let parents = file.super_class.iter().chain(&file.interfaces).map(|parent| self.class(parent)).collect();
        let fields = file.fields.iter().map(|it| (it.name.to_string(), it.descriptor.to_string(), it.access_flags));
        let outline = ClassOutline { name, file: Some(file), parents, fields: fields.collect(), array: None };
        self.define(outline, |class| {
            let method = |info: &'static cafebabe::MethodInfo| {
                let descriptor = info.descriptor.to_string();
                let source = match bytecode(&info.attributes) {
                    Some(bytecode) => MethodSource::Bytecode(bytecode),
                    None => crate::natives::find(name, &info.name).map_or(MethodSource::Abstract, MethodSource::Native),
                };
                self.new_method(class, &info.name, &descriptor, info.access_flags, source)
            };
            file.methods.iter().map(method).collect()
        })
    }

    fn make_array_class(&self, name: &str, element: &str) -> &'static Class {
        let kind = Kind::of(element);
        let element = (kind == Kind::Ref).then(|| self.class(name_of(element)));
        let mut parents = [OBJECT, "java/lang/Cloneable", "java/io/Serializable"].map(|it| self.class(it)).to_vec();
        let covariant = element.iter().flat_map(|element| &element.supertypes);
        parents.extend(covariant.map(|parent| self.class(&format!("[{}", descriptor_of(&parent.name)))));
        let outline = ClassOutline {
            name,
            parents,
            array: Some(ObjectLayout::Array { kind, element }),
            ..ClassOutline::default()
        };
        let class = self.define(outline, |_| Vec::new());
        class.hub.element.set(element.map_or(0, |element| element.number));
        class
    }

    pub fn define(&self, outline: ClassOutline, methods: impl FnOnce(&'static Class) -> Vec<Method>) -> &'static Class {
        let ClassOutline { name, file, parents, fields, array } = outline;
        let number = self.classes.all.borrow().len();
        if number == MAX_CLASSES {
            fatal(format_args!("a program can have at most {MAX_CLASSES} classes"));
        }
        let mut supertypes = Vec::new();
        for supertype in parents.iter().flat_map(|parent| parent.with_supertypes()) {
            if !supertypes.contains(&supertype) {
                supertypes.push(supertype);
            }
        }
        let (layout, places) = self.lay_out(parents.first().copied(), &fields);
        let has = |flag| file.is_some_and(|file| file.access_flags.contains(flag));
        let class: &'static Class = Box::leak(Box::new(Class {
            name: name.into(),
            number,
            hub: object::new_hub(number),
            file,
            superclass: parents.first().copied(),
            supertypes,
            is_interface: has(ClassAccessFlags::INTERFACE),
            is_abstract: has(ClassAccessFlags::ABSTRACT),
            layout: array.unwrap_or(layout),
            fields: OnceCell::new(),
            methods: OnceCell::new(),
            state: Cell::new(if file.is_some() { ClassState::Loaded } else { ClassState::Initialized }),
        }));
        class.hub.class.set(Some(class));
        for supertype in class.with_supertypes() {
            class.hub.is_subtype[supertype.number].set(true);
        }
        let fields = fields.into_iter().enumerate().map(|(index, (name, descriptor, flags))| Field {
            class,
            kind: Kind::of(&descriptor),
            name,
            descriptor,
            is_static: flags.contains(FieldAccessFlags::STATIC),
            is_final: flags.contains(FieldAccessFlags::FINAL),
            place: places[index],
            constant: file.into_iter().flat_map(|file| &file.fields[index].attributes).find_map(|it| match &it.data {
                AttributeData::ConstantValue(constant) => Some(constant),
                _ => None,
            }),
        });
        class.fields.get_or_init(|| fields.collect());
        class.methods.get_or_init(|| methods(class));
        self.classes.all.borrow_mut().push(class);
        self.classes.by_name.borrow_mut().insert(name.into(), Some(class));
        self.add_mirrors();
        self.check_assumptions(class);
        class
    }

    /// An instance's layout, and the place of each field.
    fn lay_out(
        &self,
        parent: Option<&Class>,
        fields: &[(String, String, FieldAccessFlags)],
    ) -> (ObjectLayout, Vec<u64>) {
        let (mut size, mut references) = match parent.map(|parent| &parent.layout) {
            Some(ObjectLayout::Instance { size, references }) => (*size, references.clone()),
            _ => (HEADER, Vec::new()),
        };
        let mut order: Vec<_> = fields.iter().map(|(_, descriptor, _)| Kind::of(descriptor)).enumerate().collect();
        order.sort_by_key(|(_, kind)| Reverse(kind.size()));
        let mut places = vec![0; fields.len()];
        for (index, kind) in order {
            let (_, _, flags) = fields[index];
            if flags.contains(FieldAccessFlags::STATIC) {
                places[index] = self.new_global(kind, 0);
            } else {
                places[index] = size.next_multiple_of(kind.size());
                size = places[index] + kind.size();
                if kind == Kind::Ref {
                    references.push(places[index]);
                }
            }
        }
        (ObjectLayout::Instance { size, references }, places)
    }

    /// `Object` is loaded before `Class`, and so gets its mirror late.
    fn add_mirrors(&self) {
        let Some(&Some(class_class)) = self.classes.by_name.borrow().get("java/lang/Class") else { return };
        for class in self.classes.all.borrow().iter().rev().take_while(|class| class.hub.mirror.get() == 0) {
            class.hub.mirror.set(self.heap.allocate(class_class, 0));
            object::write(class.hub.mirror.get() + HEADER, class.address());
            self.roots.borrow_mut().push(&class.hub.mirror);
        }
    }

    pub fn new_method(
        &self,
        class: &'static Class,
        name: &str,
        descriptor: &str,
        flags: MethodAccessFlags,
        source: MethodSource,
    ) -> Method {
        let (params, result) = signature(descriptor, !flags.contains(MethodAccessFlags::STATIC));
        let name = name.into();
        let descriptor = descriptor.into();
        let entry = self.compiler.interpreter_entry().into();
        Method {
            entry,
            class,
            name,
            descriptor,
            flags,
            params,
            result,
            source,
            body: OnceCell::new(),
            tier: Default::default(),
        }
    }

    #[inline]
    pub fn initialize(&self, class: &'static Class) -> Outcome<()> {
        if class.state.get() >= ClassState::Initializing { Ok(()) } else { self.run_initializer(class) }
    }

    fn run_initializer(&self, class: &'static Class) -> Outcome<()> {
        if class.state.get() == ClassState::Failed {
            return self.throw("initializedBadly", &[class.hub.mirror.get()]);
        }
        class.state.set(ClassState::Initializing);
        for (field, constant) in class.fields().iter().filter_map(|field| Some((field, field.constant?))) {
            if field.is_static {
                let bits = match code::number(constant) {
                    Ok((_, bits)) => bits,
                    Err(text) => object::read(self.literal(&text)),
                };
                object::store(field.place, field.kind, bits);
            }
        }
        let outcome = self.initialize_parents(class).and_then(|()| self.call_initializer(class));
        class.state.set(if outcome.is_ok() { ClassState::Initialized } else { ClassState::Failed });
        if outcome.is_err() {
            // Code that was compiled meanwhile takes the class for usable.
            self.invalidate_all();
        }
        outcome
    }

    /// A class needs its superclass, and its interfaces that have default methods. An interface needs none.
    fn initialize_parents(&self, class: &'static Class) -> Outcome<()> {
        if class.is_interface {
            return Ok(());
        }
        let has_default = |it: &Class| it.methods().iter().any(|method| method.is_virtual() && !method.is_abstract());
        let interfaces = class.supertypes.iter().copied().filter(|it| it.is_interface && has_default(it));
        for parent in class.superclass.into_iter().chain(interfaces) {
            self.initialize(parent)?;
        }
        Ok(())
    }

    fn call_initializer(&self, class: &'static Class) -> Outcome<()> {
        let Some(initializer) = class.own_method("<clinit>", "()V") else { return Ok(()) };
        match self.call(initializer, &[]) {
            Ok(_) => Ok(()),
            Err(exception) => self.throw("initializerThrew", &[exception.0]),
        }
    }

    pub fn field(&self, member: MemberName, is_static: bool) -> &'static Field {
        let class = self.class(&member.class_name);
        let wanted = &member.name_and_type;
        let mut fields = class.with_supertypes().flat_map(|class| class.fields());
        let found = fields.find(|it| it.name == wanted.name && it.descriptor == wanted.descriptor);
        found
            .filter(|field| field.is_static == is_static)
            .unwrap_or_else(|| fatal(format_args!("the field {}.{} is missing", class.java_name(), wanted.name)))
    }

    pub fn method(&self, member: MemberName, is_static: bool) -> &'static Method {
        let class = self.class(&member.class_name);
        let wanted = &member.name_and_type;
        let is_inherited = wanted.name != "<init>";
        let found = class.find_method(&wanted.name, &wanted.descriptor, |it| is_inherited || it.class == class);
        found.filter(|method| method.is_static() == is_static).unwrap_or_else(|| {
            fatal(format_args!("the method {}.{}{} is missing", class.java_name(), wanted.name, wanted.descriptor))
        })
    }

    /// The index of a virtual method in every hub.
    pub fn selector(&self, method: &'static Method) -> usize {
        let is_open = method.flags.intersects(MethodAccessFlags::PUBLIC | MethodAccessFlags::PROTECTED);
        let package = (!is_open).then(|| method.class.package());
        let selector = MethodSelector { name: &method.name, descriptor: &method.descriptor, package };
        let mut selectors = self.classes.selectors.borrow_mut();
        if let Some(index) = selectors.iter().position(|known| *known == selector) {
            return index;
        }
        if selectors.len() == MAX_SELECTORS {
            fatal(format_args!("a program can call at most {MAX_SELECTORS} different virtual methods"));
        }
        selectors.push(selector);
        selectors.len() - 1
    }

    /// The method that a virtual call runs on a receiver of this class.
    pub fn select(&self, class: &'static Class, selector: usize) -> &'static Method {
        if let Some(method) = class.hub.methods[selector].get() {
            return method;
        }
        let MethodSelector { name, descriptor, package } = self.classes.selectors.borrow()[selector];
        let is_in_package = |class: &Class| package.is_none_or(|package| package == class.package());
        // A method of the package may have opened the way to others, by being public.
        let opens = |class: &Class| {
            let wider = MethodAccessFlags::PUBLIC | MethodAccessFlags::PROTECTED;
            is_in_package(class) && class.own_method(name, descriptor).is_some_and(|it| it.flags.intersects(wider))
        };
        let overrides = |it: &Method| it.is_virtual() && (is_in_package(it.class) || it.class.lineage().any(opens));
        let method = class
            .find_method(name, descriptor, overrides)
            .unwrap_or_else(|| fatal(format_args!("the method {}.{name}{descriptor} is missing", class.java_name())));
        class.hub.methods[selector].set(Some(method));
        method
    }
}

fn bytecode(attributes: &'static [AttributeInfo<'static>]) -> Option<Bytecode> {
    attributes.iter().find_map(|attribute| match &attribute.data {
        AttributeData::Code(code) => Some(Bytecode {
            opcodes: &code.bytecode.as_ref()?.opcodes,
            handlers: &code.exception_table,
            locals: code.max_locals,
        }),
        _ => None,
    })
}
