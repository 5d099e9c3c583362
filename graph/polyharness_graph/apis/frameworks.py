"""How web frameworks register routes and how HTTP clients make requests. `Idiom` explains the columns."""

from dataclasses import dataclass

from polyharness_graph.apis.idioms import JVM, SCRIPT, Idiom, Table

VERB = "(?:get|post|put|patch|delete|head|options)"
_CLIENT = (
    r"axios|\bky\b|\bgot\b|agent|http|client|api|request|instance|service|rest|session|fetch|faraday|guzzle|\bconn"
    r"|needle|wretch|unirest|reqwest|jquery|\$(?:[^\w{(]|$)"
)
HTTP_CLIENT = r"http(?:client|x|service)?\b|axios|\bapi(?:service|client)?\b|resttemplate|(?:web|rest)client|requests\b"
"""With one of these, even a single word is a path."""
_NO_CLIENT = r"redis|cache|header|param|storage|cookie|\bs3|etcd|zookeeper|curator|\bmock"
_ROUTER = r"express|router|hono|fastify|polka|elysia|restify|\bapp\b|\bserver\b"
_MORE = r"^\w+(?:<.*>)?\s*\(.*,"
_HANDLER = r"^\w+(?:<.*>)?\s*\([^,]*,.*(?:=>|function\b)"
_TAKES_PATH = r"""\(\s*(?:[\w.]+\s*\+\s*)?["'`](?:/|\$\{)"""
_RAILS = r"routes\.draw|\n\s*resources :"
_KTOR = r"io\.ktor\.(?:server|routing)|corouter|router \{"
_SPRING = r"routerfunction"
_DJANGO = r"urlpatterns"


@dataclass(frozen=True)
class Route(Idiom):
    """Registers a handler for the path in `at`. The method is in the call's name, or in the argument `method`."""

    method: str = ""
    default: str = "ANY"


@dataclass(frozen=True)
class Group(Idiom):
    """Gives a router, or takes a block, whose routes are under the prefix in `at`."""

    prefix: str = "{}"


@dataclass(frozen=True)
class Resource(Group):
    """Stands for several routes, each as `action METHOD path`."""

    routes: str = ""


@dataclass(frozen=True)
class Maker(Idiom):
    """Makes a router, which may have a prefix of its own in `at`."""


@dataclass(frozen=True)
class Mounting(Idiom):
    """Puts the router in `child` under the prefix in `at`."""

    child: str = "-1"
    replaces: bool = False


@dataclass(frozen=True)
class AppPrefix(Idiom):
    """Puts every route of the project under the prefix in `at`."""


_ITEM = "show GET {id}, update PUT {id}, update PATCH {id}, destroy DELETE {id}"
_COLLECTION = f"index GET , create POST , {_ITEM}"

ROUTING: Table[Idiom] = Table(
    # FastAPI, Flask, Sanic, aiohttp, Django Ninja
    Maker("apirouter|blueprint|fastapi|flask|router|ninja(?:extra)?api", "prefix urlprefix", languages="python"),
    Route(VERB, "path rule 0", languages="python", sign=r"@[\w.]+\.(?:get|post|put|patch|delete|head|options)\("),
    Route("route|apiroute|addurlrule|addapiroute", "path rule 0", "methods", "GET", languages="python"),
    Route(f"add{VERB}", languages="python", on="router"),
    Route("addresource", "1", languages="python"),
    Mounting("includerouter", "prefix", "router 0", languages="python"),
    Mounting("registerblueprint", "urlprefix", "blueprint 0", replaces=True, languages="python"),
    Mounting("mount", "path 0", "app 1", languages="python", sign="fastapi|starlette"),
    Mounting("addrouter", "prefix 0", "router 1", languages="python"),
    # Django and its REST framework
    Group("path|repath|url", languages="python", sign=_DJANGO, shape=r"^[^,]*,\s*include\(\s*\["),
    Mounting("path|repath|url", "0", "1", languages="python", sign=_DJANGO, shape=r"^[^,]*,\s*(?:include\(|\w+\.urls)"),
    Route("path|repath|url", languages="python", sign=_DJANGO, shape=_MORE),
    Maker(r"\w*(?:default|simple)router", "", languages="python"),
    Resource("register", "prefix 0", routes=_COLLECTION, languages="python", on="router"),
    # Express, Koa, Fastify, Hono, NestJS
    Maker(r"express|\w*router|hono|fastify|polka|koa|elysia", "prefix", languages=SCRIPT,
          sign="express|koa|hono|fastify"),
    Maker("router", "prefix", languages=SCRIPT),
    Route("route", "url path", "method", languages=SCRIPT, shape=r"^route\(\s*\{.*handler"),
    Mounting("route", "0", "1", languages=SCRIPT, on=_ROUTER, shape=_MORE),
    Group("route|basepath", languages=SCRIPT, on=_ROUTER),
    Route(f"{VERB}|all|del", languages=SCRIPT, on=_ROUTER, unless="axios|client|http"),
    Route(f"{VERB}|all", languages=SCRIPT, unless=_CLIENT, shape=_HANDLER, sign=rf"\.{VERB}{_TAKES_PATH}"),
    Mounting("use", languages=SCRIPT, sign="express|koa|hono|router\\(|\\.use\\(.?/"),
    Mounting("register", "prefix", "0", languages=SCRIPT, on=_ROUTER),
    AppPrefix("setglobalprefix", languages=SCRIPT),
    # net/http, gorilla/mux, chi, Gin, Echo, Fiber
    Maker("newservemux|newrouter|default|new", "", languages="go", on=r"\b(?:http|mux|chi|gin|echo|fiber)\b"),
    Mounting("handle", languages="go", shape=r"stripprefix\("),
    Mounting("mount", languages="go"),
    Route("handle|handlerfunc|method|methodfunc", "1", "0", languages="go",
          shape=r'^\w+\((?:"[a-z]+"|http\.method\w+),'),
    Route("handle|handlefunc", languages="go", shape=_MORE),
    Route(f"{VERB}|any|all", languages="go", unless=r"client|^http |resty| r$", shape=_MORE,
          sign=rf'\.(?:any|all|{VERB})\(\s*(?:[\w.]+\s*\+\s*)?"[/"]|\b(?:gin|echo|fiber|chi)\.'),
    Route("handler|handlerfunc", "", languages="go", sign=r"\.path(?:prefix)?\("),
    Group("group|pathprefix|route|path|party", languages="go", shape=r'^\w+\((?:"|[\w.]+[,)]| ?\w+ ?\+)'),
    # ASP.NET's minimal APIs, FastEndpoints
    Route(f"map{VERB}", "pattern 0", languages="csharp"),
    Route("mapmethods", "0", "1", languages="csharp"),
    Route(VERB, languages="csharp", sign=r"void configure\(\)", unless=r"\w"),
    Group("mapgroup", languages="csharp"),
    # Spring WebFlux's functions, Ktor, Vert.x, Javalin
    Group("route|path|nest", languages=JVM, sign=f"{_KTOR}|{_SPRING}", shape=r'^\w+\((?:path\()?"'),
    Route(VERB, languages=JVM, sign=f"{_KTOR}|{_SPRING}", unless="client|map", shape=r'^\w+(?:\s*\{|\("/|\(".*"\)$)'),
    Route(VERB, languages=JVM, sign=r"vertx\.ext\.web|javalin|spark\.spark", unless="client", shape=r'^\w+\("/'),
    # Rails, Sinatra, Grape
    Resource("resources", "path 0", "{}/{{id}}", _COLLECTION, languages="ruby", sign=_RAILS),
    Resource("resource", "path 0", "{}", f"create POST , {_ITEM.replace('{id}', '')}", languages="ruby", sign=_RAILS),
    Group("collection", "", "..", languages="ruby", sign=_RAILS),
    Group("namespace|scope|resources?", "path 0", languages="ruby", sign=f"{_RAILS}|sinatra|grape"),
    Route(f"{VERB}|match", "0", "via", languages="ruby", unless=r"\w",
          sign=rf"{_RAILS}|grape|{VERB} ?\(?['\"]/.* do\b"),
    # Laravel, Lumen, Slim
    Resource("(?:api)?resource", routes=_COLLECTION.replace("create", "store"), languages="php", on=r"\broute\b"),
    Group("group|prefix", "prefix 0", languages="php", on=r"\broute|\bapp\b|group"),
    Route("match|map", "1", "0", languages="php", on=r"\broute|\bapp\b"),
    Route(f"{VERB}|any", languages="php", on=r"\broute|\bapp\b|group", shape=_MORE),
    # Actix, Axum
    Maker("new", "", languages="rust", on=r"\brouter\b"),
    Group("scope|resource", languages="rust", sign="actix"),
    Route("route", "0", "-1", languages="rust", sign="actix|axum"),
    Mounting("nest", languages="rust", sign="axum"),
)  # fmt: skip


@dataclass(frozen=True)
class Mapping(Idiom):
    """An annotation that gives a function its route, or a class the prefix of its routes."""

    method: str = ""
    is_client: bool = False


@dataclass(frozen=True)
class RemoteInterface(Idiom):
    """An annotation that makes a class's routes into requests to the service in `at`."""

    path: str = "path"


ANNOTATIONS: Table[Idiom] = Table(
    # Spring, Feign, Micronaut, MicroProfile
    Mapping(f"(?:{VERB}|request)mapping", "value path 0", "method", languages=JVM),
    Mapping(f"(?:{VERB}|http)exchange", "value url 0", "method", is_client=True, languages=JVM),
    Mapping("requestline", is_client=True, languages=JVM),
    RemoteInterface("(?:reactive)?feignclient", "url name value serviceid 0", languages=JVM),
    RemoteInterface("registerrestclient|client", "baseuri configkey id value 0", languages=JVM),
    # Retrofit, Refit, RestEase
    Mapping(VERB, "value 0", is_client=True, languages=f"{JVM} csharp", sign="retrofit|refit|restease"),
    Mapping(VERB, is_client=True, languages="csharp", sign=r"\binterface\b"),
    # JAX-RS, Micronaut
    Mapping(f"{VERB}|path|controller", "value uri 0", languages=JVM, sign=r"\.ws\.rs|micronaut"),
    # ASP.NET
    Mapping(f"http{VERB}|route|routeprefix", "template 0", languages="csharp"),
    # NestJS, tsoa, routing-controllers
    Mapping(f"{VERB}|all|(?:json)?controller|route", "path 0", languages=SCRIPT, sign=r"@(?:json)?controller|@route"),
    # Symfony
    Mapping("route", "path 0", "methods", languages="php", sign=r"#\[route"),
    # Actix, Rocket
    Mapping(VERB, languages="rust", sign=rf"#\[{VERB}\("),
    annotations=True,
)

FILE_ROUTES = (
    r"(?:^|/)pages(?P<path>/api/.*?)(?:/index)?\.[jt]sx?$",  # Next.js
    r"(?:^|/)app(?P<path>/.*)/route\.[jt]s$",
    r"(?:^|/)routes(?P<path>/.*)/\+server\.[jt]s$",  # SvelteKit
    r"(?:^|/)server(?P<path>/api/.*?)(?:/index)?\.(?P<method>get|post|put|patch|delete)\.[jt]s$",  # Nuxt
)
"""Files that are routes by where they lie."""
FILE_PREFIXES = {"routes/api.php": "/api"}


@dataclass(frozen=True)
class Request(Idiom):
    """Requests the URL in `at`. The method is in the call's name, in the argument `method`, or in its chain."""

    method: str = "method"
    default: str = "ANY"
    takes_base: bool = True


@dataclass(frozen=True)
class Base(Idiom):
    """Sets a client's base URL."""


@dataclass(frozen=True)
class Lookup(Idiom):
    """Names the service in `at`, as to a registry. With `path`, it requests that there."""

    path: str = ""


@dataclass(frozen=True)
class Proxy(Idiom):
    """Forwards the path in `at` to the address in `target`."""

    target: str = "1"


_URL = "url uri path endpoint requesturi 0"
_SUFFIX = "(?:for(?:object|entity|location)|(?:from|as)?json|string|stream|bytearray|form|abs|request|data)?"
_HAS_URL = r"""["'`]/|[\w}]/\w|ur[li]|endpoint|\bapi\."""
_TAKES_URL = r"^[^(\n]*[( ]\s*(?:\{[^}]{0,300}|[^\n]{0,100})(?:/|ur[li]|endpoint|path|route|api)"
_OWN_CLIENT = r"[.$@~][\w./-]*/(?:api|http|(?:api|http)-?client)(?:\.[jt]s)?"
_IMPORTS_VERB = rf"""\b(?:{VERB}|del)\b[\w\s,]*\}} ?from ?["']{_OWN_CLIENT}["']"""
_METHOD_FIRST = rf"""^\w+(?:<.*>)?\(\s*(?:["':]{VERB}\b|(?:http)?\.?method)"""

CLIENTS: Table[Idiom] = Table(
    # Dapr, service registries
    Lookup("invokemethod|createinvokemethodrequest", "1", "2", shape=r"^[^(]*\(\s*httpmethod"),
    Lookup("invokemethod|createinvokemethodrequest", "appid 0", "methodname 1", sign="dapr"),
    Lookup("invoke", "0", "1", on="invoker"),
    Lookup("createinvokehttpclient|getinstances(?:byappid)?|getnextserverfromeureka|foraddress|fortarget"),
    Lookup("(?:set)?hostname", languages=JVM, shape=r'^\w+\("'),
    Lookup("choose|getapplication|service", on="balancer|eureka|discovery|consul"),
    Lookup("(?:set)?host", on="builder"),
    # Gateways in code
    Proxy("mapforwarder", languages="csharp"),
    Proxy("use|all", target="-1", languages=SCRIPT, shape=r"^[^,]*,.*proxy\w*\(", sign="proxy"),
    Proxy("createproxymiddleware|proxy", target="target", languages=SCRIPT, shape="target"),
    Proxy("register", "prefix", "upstream", languages=SCRIPT, sign="upstream"),
    Base("(?:set|with)?(?:baseur[li]|baseaddress|rooturi|basepath|hosturl)", shape=r"^\w+[ (]+[^)]"),
    Base("create|new|target|for", "url -1", on="webclient|restclient|faraday|feign|restservice"),
    Base("restclient|clientsession", "baseurl 0"),
    # The method comes first.
    Request("newrequestwithcontext", "2", "1", languages="go"),
    Request("newrequest|httprequestmessage", "requesturi 1", "method 0"),
    Request(r"\w*(?:request|fetch|call)\w*|stream|open|send|do|execute", "url path 1", "method 0", shape=_METHOD_FIRST,
            sign=rf"""["':]{VERB}\b["']?,|method\.?{VERB},"""),
    # Spring's RestTemplate, WebClient and RestClient, java.net.http, OkHttp, Apache, RestSharp
    Request("exchange|execute", "0", "1", languages=JVM, on="rest|template"),
    Request("uri|url", languages=JVM, on="client|request|rest", unless="route"),
    Request("newbuilder", languages=JVM, on="httprequest", default="GET"),
    Request(f"http{VERB}", languages=JVM, sign=r"apache\.h"),
    Request("restrequest", "0", "1", "GET"),
    # urllib, curl
    Request("urlopen|filegetcontents|curlinit", "url 0", default="GET", takes_base=False, languages="python php"),
    Request("curlsetopt", "2", takes_base=False, shape="curlopt_url"),
    # fetch and its like, Angular's interceptors
    Request("fetch|usefetch|useswr|eventsource", _URL, default="GET", takes_base=False, languages=SCRIPT,
            unless=rf"^(?!window|global|this\b|$)(?!.*(?:{_CLIENT}))"),
    Request("ajax", _URL, "method type", "GET", languages=SCRIPT),
    Request("clone", "url", languages=SCRIPT, sign="interceptor"),
    Request(r"axios\w*|ky|got|http|\w*api(?:client|call)?|\w*(?:request|fetch)(?:er|json|text|blob|api|data|with\w+)?",
            _URL, default="GET", languages=f"{SCRIPT} python", sign=_HAS_URL,
            unless=rf"^(?!this\b|self\b|helper|util|oazapfts|$)(?!.*(?:{_CLIENT}))"),
    Request(r"\w*request(?:dto|options)?", "url requesturi", "method apitype", languages="csharp", sign=r"ur[li] = "),
    # Generated clients
    Request("paramserialize|invokeapi|request", "resourcepath url path 0", "method 1", sign="openapi|swagger"),
    # Any object that is named like a client
    Request(f"(?:{VERB}|del){_SUFFIX}", _URL, on=HTTP_CLIENT, unless=_NO_CLIENT, sign=_HAS_URL),
    Request(f"(?:{VERB}|del){_SUFFIX}", _URL, on=_CLIENT, unless=_NO_CLIENT, shape=_TAKES_URL),
    Request("query|update|send|call", _URL, languages=SCRIPT, on=r"api(?:service|client)?\b", sign=_HAS_URL),
    Request(f"(?:do|http|api)?(?:{VERB}|del){_SUFFIX}", _URL, unless=r"^(?!this\b|self\b|$)",
            sign=rf"""(?:this\.|self\.|await |return )\w*{VERB}\w*(?:<.*>)?\(\s*[$f]?["'`](?:/|api/|\$?\{{)"""),
    # Functions that are imported from the project's own client
    Request(f"(?:{VERB}|del)", _URL, languages=SCRIPT, unless=r"\w", sign=_IMPORTS_VERB),
)  # fmt: skip

BASE_NAMES = r"base(?:ur[li]|address|path)?|prefixurl"
"""Options and fields that hold a client's base URL."""
GENERATED_PATHS = ("localVarPath", "url_", "urlPath", "localVariablePath", "operationPath")
"""The variables in which generated clients build a request's path."""
GENERATED_TEMPLATES = (
    r"""\{\+baseurl\}(/(?:[^"'{]|\{\w[^}]*\})*)""",  # Kiota
    r'urlBuilder_\.Append\((?:BaseUrl.*\.Append\()?"(/?\w[^"?]*/[^"?]*)\??"\);\n(?!.*ConvertToString)',  # NSwag
    r"final (?:_path|path|apiPath) = r'(/[^']*)'",  # OpenAPI Generator for Dart
    r"\.PATH = '(/[^']*)'",  # ng-openapi-gen
)
"""How others write one, without a method."""
