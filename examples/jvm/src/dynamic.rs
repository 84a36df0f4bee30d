//! `invokedynamic`, for the three things that `javac` uses it for: lambdas, joining strings, and the methods of records.
//! Each site becomes a call of a static method, whose bytecode is written here.

use std::borrow::Cow;

use cafebabe::attributes::AttributeData;
use cafebabe::bytecode::Opcode;
use cafebabe::constant_pool::{
    BootstrapArgument, InvokeDynamic, LiteralConstant, Loadable, MemberRef, MethodHandle, NameAndType, ObjectArrayType,
    ReferenceKind,
};
use cafebabe::{FieldAccessFlags, MethodAccessFlags};

use crate::class::{Class, Method, MethodSource};
use crate::code::Bytecode;
use crate::kind::{Kind, name_of, split_descriptor};
use crate::loader::{ClassOutline, OBJECT};
use crate::vm::{Vm, fatal};

type BootstrapArguments = &'static [BootstrapArgument<'static>];

const BUILDER: &str = "java/lang/StringBuilder";
const ANY: &str = "Ljava/lang/Object;";
/// Each primitive's descriptor, its name, and its box.
const BOXES: [(&str, &str, &str); 8] = [
    ("Z", "boolean", "java/lang/Boolean"),
    ("B", "byte", "java/lang/Byte"),
    ("C", "char", "java/lang/Character"),
    ("S", "short", "java/lang/Short"),
    ("I", "int", "java/lang/Integer"),
    ("J", "long", "java/lang/Long"),
    ("F", "float", "java/lang/Float"),
    ("D", "double", "java/lang/Double"),
];

impl Vm {
    pub fn link_dynamic(&self, host: &'static Class, site: &'static InvokeDynamic<'static>) -> &'static Method {
        let bootstrap = host.file.iter().flat_map(|file| &file.attributes).find_map(|it| match &it.data {
            AttributeData::BootstrapMethods(methods) => methods.get(usize::from(site.attr_index)),
            _ => None,
        });
        let bootstrap = bootstrap.unwrap_or_else(|| fatal(format_args!("{} lacks a bootstrap method", host.name)));
        let NameAndType { name, descriptor } = &site.name_and_type;
        let arguments = &bootstrap.arguments[..];
        let owner = &*bootstrap.method.class_name;
        let factory = &*bootstrap.method.member_ref.name;
        let mut code = BytecodeWriter::new(descriptor, 0);
        let linked = match (owner.strip_prefix("java/lang/").unwrap_or_default(), factory) {
            ("invoke/LambdaMetafactory", _) => {
                self.lambda_class(host, site, arguments).map(|class| code.construct_lambda(class))
            }
            ("invoke/StringConcatFactory", "makeConcatWithConstants") => code.concatenate(arguments),
            ("runtime/ObjectMethods", "bootstrap") => code.record_method(host, name, arguments),
            _ => None,
        };
        if linked.is_none() {
            fatal(format_args!("the bootstrap method {owner}.{factory} is missing"));
        }
        let name = format!("{name}$dynamic");
        Box::leak(Box::new(self.new_method(host, &name, descriptor, MethodAccessFlags::STATIC, code.finish())))
    }

    /// It has a field for each captured value.
    fn lambda_class(
        &self,
        host: &Class,
        site: &InvokeDynamic,
        arguments: BootstrapArguments,
    ) -> Option<&'static Class> {
        use BootstrapArgument::{ClassInfo, MethodHandle, MethodType};
        let [MethodType(erased), MethodHandle(target), MethodType(actual), extras @ ..] = arguments else {
            return None;
        };
        let (captured, interface) = split_descriptor(&site.name_and_type.descriptor);
        let mut parents = vec![self.class(OBJECT), self.class(name_of(interface))];
        let mut descriptors = vec![erased];
        for extra in extras {
            match extra {
                ClassInfo(marker) => parents.push(self.class(marker)),
                MethodType(bridge) => descriptors.push(bridge),
                _ => {}
            }
        }
        let name = format!("{}$$Lambda${}", host.name, self.classes.all.borrow().len());
        let field = |(index, ty): (usize, &&str)| (index.to_string(), ty.to_string(), FieldAccessFlags::FINAL);
        let fields = captured.iter().enumerate().map(field).collect();
        Some(self.define(ClassOutline { name: &name, parents, fields, ..ClassOutline::default() }, |class| {
            let method = |descriptor: &Cow<str>| {
                let mut code = BytecodeWriter::new(descriptor, 1);
                code.forward(class, target, actual);
                self.new_method(class, &site.name_and_type.name, descriptor, MethodAccessFlags::PUBLIC, code.finish())
            };
            descriptors.into_iter().map(method).collect()
        }))
    }
}

fn member(class: &str, name: &str, descriptor: &str) -> MemberRef<'static> {
    let name_and_type = NameAndType { name: name.to_owned().into(), descriptor: descriptor.to_owned().into() };
    MemberRef { class_name: class.to_owned().into(), name_and_type }
}

/// Writes a method without branches.
struct BytecodeWriter<'d> {
    opcodes: Vec<Opcode<'static>>,
    params: Vec<&'d str>,
    result: &'d str,
    /// The local variable of the first of `params`.
    first: u16,
}

impl<'d> BytecodeWriter<'d> {
    fn new(descriptor: &'d str, first: u16) -> Self {
        let (params, result) = split_descriptor(descriptor);
        BytecodeWriter { opcodes: Vec::new(), params, result, first }
    }

    fn finish(mut self) -> MethodSource {
        self.opcodes.push(match Kind::of(self.result) {
            Kind::Void => Opcode::Return,
            Kind::Long => Opcode::Lreturn,
            Kind::Float => Opcode::Freturn,
            Kind::Double => Opcode::Dreturn,
            Kind::Ref => Opcode::Areturn,
            _ => Opcode::Ireturn,
        });
        let locals = self.local(self.params.len());
        let opcodes = self.opcodes.into_iter().enumerate();
        MethodSource::Bytecode(Bytecode { opcodes: opcodes.collect::<Vec<_>>().leak(), handlers: &[], locals })
    }

    fn local(&self, param: usize) -> u16 {
        self.first + self.params[..param].iter().map(|ty| Kind::of(ty).slots()).sum::<u16>()
    }

    fn load(&mut self, param: usize) {
        let local = self.local(param);
        self.opcodes.push(match Kind::of(self.params[param]) {
            Kind::Long => Opcode::Lload(local),
            Kind::Float => Opcode::Fload(local),
            Kind::Double => Opcode::Dload(local),
            Kind::Ref => Opcode::Aload(local),
            _ => Opcode::Iload(local),
        });
    }

    fn construct_lambda(&mut self, class: &Class) {
        self.opcodes.push(Opcode::New(class.name.clone().into()));
        for (index, field) in class.fields().iter().enumerate() {
            self.opcodes.push(Opcode::Dup);
            self.load(index);
            self.opcodes.push(Opcode::Putfield(member(&class.name, &field.name, &field.descriptor)));
        }
    }

    /// Calls `target` with the captured values, and then the parameters, whose types are really those of `actual`.
    fn forward(&mut self, lambda: &Class, target: &MethodHandle, actual: &str) {
        let owner = crate::kind::descriptor_of(&target.class_name);
        let method = &target.member_ref;
        let (mut wanted, mut given) = split_descriptor(&method.descriptor);
        match target.kind {
            ReferenceKind::InvokeStatic => {}
            ReferenceKind::NewInvokeSpecial => {
                self.opcodes.extend([Opcode::New(target.class_name.to_string().into()), Opcode::Dup]);
                given = &owner;
            }
            _ => wanted.insert(0, &owner),
        }
        for field in lambda.fields() {
            let field = member(&lambda.name, &field.name, &field.descriptor);
            self.opcodes.extend([Opcode::Aload(0), Opcode::Getfield(field)]);
        }
        let wanted = wanted.into_iter().skip(lambda.fields().len());
        let (actual_params, _) = split_descriptor(actual);
        for (index, (actual, wanted)) in actual_params.into_iter().zip(wanted).enumerate() {
            self.load(index);
            self.convert(self.params[index], actual);
            self.convert(actual, wanted);
        }
        let callee = member(&target.class_name, &method.name, &method.descriptor);
        self.opcodes.push(match target.kind {
            ReferenceKind::InvokeStatic => Opcode::Invokestatic(callee),
            ReferenceKind::InvokeSpecial | ReferenceKind::NewInvokeSpecial => Opcode::Invokespecial(callee),
            _ => Opcode::Invokevirtual(callee),
        });
        self.convert(given, self.result);
    }

    /// Casts, boxes, unboxes or widens the top of the stack.
    fn convert(&mut self, from: &str, to: &str) {
        let primitive = |ty: &str| BOXES.into_iter().find(|&(descriptor, _, _)| descriptor == ty);
        let cast = |name: &str| Opcode::Checkcast(ObjectArrayType::BinaryName(name.to_owned().into()));
        match (primitive(from), primitive(to)) {
            _ if from == to || to == "V" => {}
            (None, None) if to == ANY => {}
            (None, None) => self.opcodes.push(cast(name_of(to))),
            (Some((_, _, class)), None) => {
                self.opcodes.push(Opcode::Invokestatic(member(class, "valueOf", &format!("({from})L{class};"))));
            }
            (None, Some(wanted)) => {
                let (ty, name, class) =
                    BOXES.into_iter().find(|&(_, _, class)| class == name_of(from)).unwrap_or(wanted);
                let unbox = member(class, &format!("{name}Value"), &format!("(){ty}"));
                self.opcodes.extend([cast(class), Opcode::Invokevirtual(unbox)]);
                self.convert(ty, to);
            }
            (Some(_), Some(_)) => self.opcodes.extend(match (Kind::of(from).widened(), Kind::of(to)) {
                (Kind::Int, Kind::Long) => Some(Opcode::I2l),
                (Kind::Int, Kind::Float) => Some(Opcode::I2f),
                (Kind::Int, Kind::Double) => Some(Opcode::I2d),
                (Kind::Long, Kind::Float) => Some(Opcode::L2f),
                (Kind::Long, Kind::Double) => Some(Opcode::L2d),
                (Kind::Float, Kind::Double) => Some(Opcode::F2d),
                _ => None,
            }),
        }
    }

    /// Leaves the string of what `parts` appends.
    fn build_string(&mut self, parts: impl FnOnce(&mut Self) -> Option<()>) -> Option<()> {
        let construct = Opcode::Invokespecial(member(BUILDER, "<init>", "()V"));
        self.opcodes.extend([Opcode::New(BUILDER.into()), Opcode::Dup, construct]);
        parts(self)?;
        self.opcodes.push(Opcode::Invokevirtual(member(BUILDER, "toString", "()Ljava/lang/String;")));
        Some(())
    }

    fn append(&mut self, ty: &str) {
        let ty = if ty == "Ljava/lang/String;" { ty } else { erased(ty) };
        self.opcodes.push(Opcode::Invokevirtual(member(BUILDER, "append", &format!("({ty})L{BUILDER};"))));
    }

    fn append_constant(&mut self, text: LiteralConstant<'static>) {
        self.opcodes.push(Opcode::Ldc(Loadable::LiteralConstant(text)));
        self.append("Ljava/lang/String;");
    }

    /// The first argument is the recipe: text, in which two bytes are placeholders.
    fn concatenate(&mut self, arguments: BootstrapArguments) -> Option<()> {
        const NEXT_PARAM: u8 = 1;
        const NEXT_CONSTANT: u8 = 2;
        let mut texts = arguments.iter().map(|argument| match argument {
            BootstrapArgument::LiteralConstant(LiteralConstant::String(text)) => Some((text.as_bytes(), true)),
            BootstrapArgument::LiteralConstant(LiteralConstant::StringBytes(bytes)) => Some((*bytes, false)),
            _ => None,
        });
        let constant = |(bytes, is_utf8): (&'static [u8], bool)| {
            if is_utf8 {
                LiteralConstant::String(String::from_utf8_lossy(bytes))
            } else {
                LiteralConstant::StringBytes(bytes)
            }
        };
        let (recipe, is_utf8) = texts.next()??;
        let mut params = 0..self.params.len();
        let is_text = |byte: u8| byte != NEXT_PARAM && byte != NEXT_CONSTANT;
        self.build_string(|code| {
            for piece in recipe.chunk_by(|&first, &second| is_text(first) && is_text(second)) {
                match piece {
                    [NEXT_PARAM] => {
                        let param = params.next()?;
                        code.load(param);
                        code.append(code.params[param]);
                    }
                    [NEXT_CONSTANT] => code.append_constant(constant(texts.next()??)),
                    _ => code.append_constant(constant((piece, is_utf8))),
                }
            }
            Some(())
        })
    }

    fn record_method(&mut self, record: &Class, name: &str, arguments: BootstrapArguments) -> Option<()> {
        let components = arguments.iter().filter_map(|argument| match argument {
            BootstrapArgument::MethodHandle(getter) => Some((&getter.member_ref.name, &getter.member_ref.descriptor)),
            _ => None,
        });
        let get = |local, name, ty| [Opcode::Aload(local), Opcode::Getfield(member(&record.name, name, ty))];
        let helper = |name, descriptor: String| Opcode::Invokestatic(member(Vm::SUPPORT, name, &descriptor));
        match name {
            "toString" => self.build_string(|code| {
                let text = |text: String| LiteralConstant::String(text.into());
                code.append_constant(text(format!("{}[", record.simple_name())));
                for (index, (name, ty)) in components.enumerate() {
                    code.append_constant(text(format!("{}{name}=", if index > 0 { ", " } else { "" })));
                    code.opcodes.extend(get(0, name, ty));
                    code.append(ty);
                }
                code.append_constant(text("]".into()));
                Some(())
            })?,
            "hashCode" => {
                self.opcodes.push(Opcode::Iconst0);
                for (name, ty) in components {
                    self.opcodes.extend(get(0, name, ty));
                    self.opcodes.push(helper("hash", format!("(I{})I", erased(ty))));
                }
            }
            // With no branches, an object of another class is replaced by the record itself, and the answer starts false.
            "equals" => {
                let class = || ObjectArrayType::BinaryName(record.name.clone().into());
                self.opcodes.extend([Opcode::Aload(1), Opcode::Instanceof(class()), Opcode::Dup]);
                self.opcodes.extend([Opcode::Aload(1), Opcode::Aload(0)]);
                self.opcodes.extend([helper("choose", format!("(Z{ANY}{ANY}){ANY}")), Opcode::Astore(1)]);
                for (name, ty) in components {
                    self.opcodes.extend(get(0, name, ty).into_iter().chain(get(1, name, ty)));
                    self.opcodes.push(helper("equal", format!("(Z{0}{0})Z", erased(ty))));
                }
            }
            _ => return None,
        }
        Some(())
    }
}

/// The type of the overload that takes a value of this type.
fn erased(ty: &str) -> &str {
    match ty {
        "B" | "S" => "I",
        _ if Kind::of(ty) == Kind::Ref => ANY,
        _ => ty,
    }
}
