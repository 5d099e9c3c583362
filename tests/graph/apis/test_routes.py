import json

from polyharness_graph.apis import linker
from tests.graph.apis.services import files_of, found, serving


def test_fastapi_prefixes_add_up_across_files():
    repo = {
        "src/app/main.py": """
            from app.api import v1
            PREFIX = "/api"
            app = FastAPI()
            app.include_router(v1.router, prefix=PREFIX + "/v1")
        """,
        "src/app/api/v1.py": """
            from .users import router as users_router
            router = APIRouter()
            router.include_router(users_router)
        """,
        "src/app/api/users.py": """
            router = APIRouter(prefix="/users")
            @router.get("/{user_id:int}")
            def one(): ...
            @router.post("")
            def create(): ...
            @mock.patch("app.users")
            def not_a_route(): ...
            # @router.get("/retired")
        """,
    }
    assert found("serves", repo) == ["GET /api/v1/users/{user_id}", "POST /api/v1/users"]


def test_a_flask_registration_replaces_the_blueprints_own_prefix():
    repo = {
        "shop/__init__.py": """
            def create_app():
                app = Flask(__name__)
                from . import carts, orders
                app.register_blueprint(orders.bp, url_prefix="/v2/orders")
                app.register_blueprint(carts.bp)
                return app
        """,
        "shop/orders/__init__.py": 'bp = Blueprint("orders", __name__, url_prefix="/orders")',
        "shop/orders/views.py": """
            from . import bp
            @bp.route("/<int:number>", methods=["GET", "DELETE"])
            def order(): ...
        """,
        "shop/carts.py": """
            bp = Blueprint("carts", __name__, url_prefix="/carts")
            bp.add_url_rule("/", view_func=carts)
        """,
    }
    assert found("serves", repo) == ["DELETE /v2/orders/{number}", "GET /carts", "GET /v2/orders/{number}"]


def test_express_routers_are_followed_through_require_and_import():
    repo = {
        "server.js": """
            const app = express();
            app.get("port");
            app.use("/api/users", auth, require("./routes/users"));
            const { orders } = require("./routes/orders");
            app.use("/orders", orders);
        """,
        "routes/users/index.js": """
            const r = express.Router();
            r.get("/:id(\\\\d+)", show);
            r.route("/").get(list).post(create);
            module.exports = r;
        """,
        "routes/orders.ts": """
            import lines from "./lines.js";
            export const orders = Router().use("/:order/lines", lines());
        """,
        "routes/lines.ts": """
            export default function () {
              const router = Router();
              router.delete("/:line", remove);
              return router;
            }
        """,
    }
    assert found("serves", repo) == [
        "DELETE /orders/{order}/lines/{line}",
        "GET /api/users",
        "GET /api/users/{id}",
        "POST /api/users",
    ]


def test_go_patterns_groups_and_stripped_prefixes():
    repo = {
        "main.go": """
            package main
            import "git.example/acme/shop/internal/users"
            func main() {
                mux := http.NewServeMux()
                mux.Handle("/api/", http.StripPrefix("/api", users.Routes()))
                http.HandleFunc("/{$}", home)
                admin := r.PathPrefix("/admin").Subrouter()
                admin.HandleFunc("/jobs/{id:[0-9]+}", jobs).Methods(http.MethodPost, "PUT")
                v1 := engine.Group("/v1")
                v1.GET("/files/*path", files)
                c.Route("/teams", func(c chi.Router) { c.Get("/{team}", team) })
            }
        """,
        "internal/users/routes.go": """
            package users
            func Routes() http.Handler {
                mux := http.NewServeMux()
                mux.HandleFunc("GET /users/{id}", show)
                return mux
            }
        """,
    }
    assert found("serves", repo) == [
        "ANY /",
        "GET /api/users/{id}",
        "GET /teams/{team}",
        "GET /v1/files/{path}",
        "POST /admin/jobs/{id}",
        "PUT /admin/jobs/{id}",
    ]


def test_routers_that_mount_each_other_still_give_routes():
    source = 'const a = Router(), b = Router(); a.use("/b", b); b.use("/a", a); a.get("/x", show);'
    assert [name.rpartition("/")[2] for name in found("serves", {"app.js": source})] == ["x"]


def test_openapi_and_swagger_paths_stand_under_their_base():
    swagger = {"swagger": "2.0", "basePath": "/v2", "paths": {"/pets": {"post": {}, "parameters": []}}}
    repo = {
        "docs/swagger.json": json.dumps(swagger),
        "openapi.yaml": """
            openapi: 3.1.0
            servers:
              - url: https://pets.example/{version}
                variables: {version: {default: v3}}
            paths:
              /pets/{id}:
                get: {}
        """,
        "api-notes.yaml": "paths: {/other: {get: {}}}",
    }
    assert found("declares", repo) == ["GET /v3/pets/{id}", "POST /v2/pets"]


def test_a_broken_document_is_a_problem_and_the_rest_is_read():
    files = files_of({"openapi.yaml": "openapi: 3.0.0\npaths: [", "schema.graphql": "\ntype Query {", **serving("/a")})
    assert [api.name for api in linker.collect(files)] == ["GET /a"]
    assert {(problem.path, problem.reason[:17]) for problem in files.problems} == {
        ("openapi.yaml", "not valid YAML: d"),
        ("schema.graphql", "not valid GraphQL"),
    }


def test_tests_and_examples_serve_nothing():
    source = serving("/orders")["app.py"]
    assert found("serves", dict.fromkeys(["tests/app.py", "examples/app.py", "app/test_app.py"], source)) == []


def test_ninja_mounts_a_router_that_a_string_names():
    repo = {
        "site/urls.py": 'from .api import api\nurlpatterns = [path("shop/", api.urls)]',
        "site/api.py": """
            version = "v2"
            api = NinjaAPI()
            api.add_router(f"/{version}", "carts.views.router")
            api.add_router(prefix="/staff", router="carts.views.hidden")
        """,
        "apps/carts/views.py": """
            router = Router()
            hidden = Router()
            @router.get("/carts")
            def carts(request): ...
            @hidden.get("/totals")
            def totals(request): ...
        """,
    }
    assert found("serves", repo) == ["GET /shop/staff/totals", "GET /shop/v2/carts"]
