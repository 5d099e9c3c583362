"""What each language's grammar calls the nodes that matter here."""

from typing import NamedTuple


class Grammar(NamedTuple):
    """The kinds of node to search for, with spaces between them."""

    calls: str
    bindings: str
    functions: str
    classes: str
    annotations: str = ""


_JAVASCRIPT = Grammar(
    "call_expression new_expression",
    "variable_declarator assignment_expression pair field_definition",
    "function_declaration function_expression arrow_function method_definition",
    "class_declaration",
    "decorator",
)
_TYPESCRIPT = _JAVASCRIPT._replace(
    bindings="variable_declarator assignment_expression pair public_field_definition enum_assignment",
    classes="class_declaration abstract_class_declaration enum_declaration",
)
GRAMMARS = {
    "python": Grammar(
        "call",
        "assignment as_pattern default_parameter typed_default_parameter pair keyword_argument",
        "function_definition lambda",
        "class_definition",
    ),
    "javascript": _JAVASCRIPT,
    "typescript": _TYPESCRIPT,
    "tsx": _TYPESCRIPT,
    "go": Grammar(
        "call_expression composite_literal",
        "short_var_declaration assignment_statement const_spec var_spec keyed_element",
        "function_declaration method_declaration func_literal",
        "type_spec",
    ),
    "java": Grammar(
        "method_invocation object_creation_expression",
        "variable_declarator assignment_expression enum_constant",
        "method_declaration constructor_declaration lambda_expression",
        "class_declaration interface_declaration enum_declaration record_declaration",
        "annotation marker_annotation",
    ),
    "kotlin": Grammar(
        "call_expression",
        "property_declaration assignment class_parameter enum_entry",
        "function_declaration lambda_literal",
        "class_declaration object_declaration",
        "annotation",
    ),
    "csharp": Grammar(
        "invocation_expression object_creation_expression implicit_object_creation_expression",
        "variable_declarator assignment_expression property_declaration",
        "method_declaration constructor_declaration local_function_statement lambda_expression",
        "class_declaration interface_declaration record_declaration",
        "attribute",
    ),
    "ruby": Grammar("call", "assignment operator_assignment pair", "method singleton_method do_block block", "class"),
    "php": Grammar(
        "function_call_expression member_call_expression scoped_call_expression object_creation_expression",
        "assignment_expression const_element property_element array_element_initializer enum_case",
        "function_definition method_declaration anonymous_function arrow_function",
        "class_declaration enum_declaration",
        "attribute",
    ),
    "rust": Grammar(
        "call_expression macro_invocation",
        "let_declaration const_item static_item field_initializer",
        "function_item closure_expression",
        "struct_item",
        "attribute",
    ),
}


def _kinds(names: str) -> frozenset[str]:
    return frozenset(names.split())


# These are only recognised and never searched for, so one list serves every language.
STRINGS = _kinds(
    """string template_string string_literal interpreted_string_literal raw_string_literal verbatim_string_literal
    interpolated_string_expression encapsed_string"""
)
MEMBERS = _kinds(
    """attribute member_expression selector_expression field_access navigation_expression member_access_expression
    field_expression scoped_identifier class_constant_access_expression scope_resolution qualified_type
    conditional_access_expression"""
)
SUBSCRIPTS = _kinds(
    "subscript subscript_expression element_access_expression element_reference indexing_expression index_expression"
)
ARGUMENT_LISTS = _kinds(
    """arguments argument_list value_arguments annotation_argument_list attribute_argument_list call_suffix
    literal_value initializer_expression token_tree do_block block annotated_lambda"""
)
PAIRS = _kinds(
    """keyword_argument pair element_value_pair keyed_element value_argument argument attribute_argument
    array_element_initializer assignment_expression field_initializer"""
)
RECORDS = _kinds("object dictionary hash array_creation_expression")
LISTS = _kinds(
    """list tuple array element_value_array_initializer collection_literal array_initializer collection_expression
    array_creation_expression implicit_array_creation_expression initializer_expression array_expression"""
)
CHOICES = _kinds("ternary_expression conditional_expression conditional")
OPERATIONS = _kinds("binary_operator binary_expression boolean_operator binary additive_expression elvis_expression")
WRAPPERS = _kinds(
    """await await_expression parenthesized_expression as_expression satisfies_expression non_null_expression
    expression_list unary_expression reference_expression try_expression postfix_unary_expression postfix_expression
    arrow_expression_clause navigation_suffix member_binding_expression as_pattern_target variable_declaration
    interpolated_expression generic_function annotated_lambda"""
)
"""Each stands for the first thing in it."""
HOLDERS = _kinds("argument value_argument attribute_argument literal_element array_element_initializer")
"""Each stands for the thing in it, unless that has a name."""
