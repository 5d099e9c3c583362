"""One small service in each framework, and one request through each client."""

import pytest

from polyharness_graph.apis import linker
from tests.graph.apis.services import files_of, found

ROUTES = {
    "spring": (
        {
            "src/main/java/org/acme/samples/demo/Pets.java": """
                @RestController @RequestMapping(Paths.PETS)
                class Pets {
                    @GetMapping List<Pet> all() {}
                    @PostMapping(value = {"/{id}/visits", "/{id}/stays"}) void add(@PathVariable("id") int id) {}
                    @RequestMapping(path = "/{id}", method = RequestMethod.DELETE) void remove() {}
                }
            """,
            "src/main/java/Paths.java": 'class Paths { static final String PETS = "/pets"; }',
            "src/main/resources/application.properties": "server.servlet.context-path=/shop",
        },
        "DELETE /shop/pets/{id}, GET /shop/pets, POST /shop/pets/{id}/stays, POST /shop/pets/{id}/visits",
    ),
    "spring in kotlin": (
        {
            "Pets.kt": """
                import org.acme.Pet

                @RestController
                @RequestMapping("/pets")
                class Pets {
                    @GetMapping("/{id}")
                    fun one(@PathVariable id: Long): Pet = find(id)
                    @PutMapping(path = ["/{id}"])
                    suspend fun change() {}
                }
            """
        },
        "GET /pets/{id}, PUT /pets/{id}",
    ),
    "webflux": (
        {
            "Pets.java": """
                class Pets { RouterFunction<ServerResponse> routes() {
                    return route(GET("/pets"), this::all)
                        .and(route().path("/vets", b -> b.POST("/{id}", this::add)).build());
                } }
            """
        },
        "GET /pets, POST /vets/{id}",
    ),
    "jax-rs": (
        {
            "A.java": "import jakarta.ws.rs.*;\n"
            '@Path("/pets") class A { @GET @Path("{id}") Pet one() {}\n @POST\n void b() {} }'
        },
        "GET /pets/{id}, POST /pets",
    ),
    "ktor": (
        {
            "A.kt": """
                import io.ktor.server.routing.*
                fun Route.pets() {
                    route("/pets") {
                        get { call.respond(all) }
                        post("/{id}") { call.respond(one) }
                    }
                }
            """
        },
        "GET /pets, POST /pets/{id}",
    ),
    "asp.net controllers": (
        {
            "PetsController.cs": """
                [ApiController, Route("api/[controller]")]
                public class PetsController : ControllerBase {
                    [HttpGet("{id:int}", Name = "One")] public Pet One([FromRoute] int id) => null;
                    [HttpPost] [Route("[action]")] public Task AdoptAsync() => null;
                    [HttpDelete("/strays")] public void Clear() {}
                }
            """
        },
        "DELETE /strays, GET /api/Pets/{id}, POST /api/Pets/Adopt",
    ),
    "minimal apis": (
        {
            "Program.cs": """
                var api = app.MapGroup("api").RequireAuthorization();
                api.MapGet("/pets/{id}", (int id) => id);
                api.MapGroup("/vets").MapVets();
            """,
            "Vets.cs": 'static class V { static void MapVets(this RouteGroupBuilder g) { g.MapPost("/", Add); } }',
        },
        "GET /api/pets/{id}, POST /api/vets",
    ),
    "django": (
        {
            "site/urls.py": 'urlpatterns = [path("api/", include("shop.urls")), path("old/", include([path("a", a)]))]',
            "shop/urls.py": r"""
                router = DefaultRouter()
                router.register(r"pets", PetViewSet)
                urlpatterns = [
                    path("v1/", include(router.urls)),
                    re_path(r"^vets/(?P<slug>[-\w]+)/?$", views.vet),
                    path("owners/<int:pk>/", views.owner),
                ]
            """,
        },
        "ANY /api/owners/{pk}, ANY /api/vets/{slug}, ANY /old/a, DELETE /api/v1/pets/{id}, GET /api/v1/pets, "
        "GET /api/v1/pets/{id}, PATCH /api/v1/pets/{id}, POST /api/v1/pets, PUT /api/v1/pets/{id}",
    ),
    "nestjs": (
        {
            "main.ts": "app.setGlobalPrefix('api');",
            "pets.controller.ts": """
                @Controller('pets')
                export class Pets {
                  @Get(':id') one(@Param('id') id: string) {}
                  @UseGuards(Auth) @Post() async add() {}
                }
            """,
        },
        "GET /api/pets/{id}, POST /api/pets",
    ),
    "next.js": (
        {
            "pages/api/pets/[id]/index.ts": "export default handler",
            "src/app/(shop)/api/vets/route.ts": "export async function GET() {}\nexport const POST = add",
        },
        "ANY /api/pets/{id}, GET /api/vets, POST /api/vets",
    ),
    "fastify": (
        {
            "app.js": "import pets from './pets.js'\nconst app = Fastify()\napp.register(pets, { prefix: '/pets' })",
            "pets.js": """
                export default async function pets(fastify) {
                  fastify.get('/:id', one)
                  fastify.route({ method: 'PUT', url: '/:id', handler })
                }
            """,
        },
        "GET /pets/{id}, PUT /pets/{id}",
    ),
    "gin": (
        {
            "main.go": """
                package main
                import "git.example/shop/pets"
                func main() {
                    v1 := gin.Default().Group("/api")
                    pets.Register(v1.Group("/pets"))
                    r.Methods("PUT").Path("/vets").Handler(vets)
                }
            """,
            "pets/routes.go": 'package pets\nfunc Register(r *gin.RouterGroup) { r.GET("", all); r.POST("/:id", add) }',
        },
        "GET /api/pets, POST /api/pets/{id}, PUT /vets",
    ),
    "rails": (
        {
            "config/routes.rb": """
                Rails.application.routes.draw do
                  namespace :api do
                    resources :pets, only: [:index, :destroy] do
                      resource :tag, only: :create
                      get :lost, on: :collection
                      member do
                        post :adopt
                      end
                    end
                  end
                  get "/up" => "health#show"
                end
            """
        },
        "DELETE /api/pets/{id}, GET /api/pets, GET /api/pets/lost, GET /up, POST /api/pets/{id}/adopt, "
        "POST /api/pets/{id}/tag",
    ),
    "sinatra": ({"app.rb": 'post "/pets/:id" do\n  200\nend'}, "POST /pets/{id}"),
    "laravel": (
        {
            "routes/api.php": """<?php
                Route::middleware('auth')->prefix('v1')->group(function () {
                    Route::get('pets/{pet}', [Pets::class, 'show']);
                    Route::apiResource('vets', Vets::class)->only(['index', 'store']);
                });
                Route::group(['prefix' => 'old'], function () { Route::match(['put'], '/a', 'A@b'); });
            """
        },
        "GET /api/v1/pets/{pet}, GET /api/v1/vets, POST /api/v1/vets, PUT /api/old/a",
    ),
    "symfony": (
        {"A.php": "<?php #[Route('/pets')] class A { #[Route('/{id}', methods: ['GET'])] function one() {} }"},
        "GET /pets/{id}",
    ),
    "actix": (
        {
            "main.rs": """
                use actix_web::web;
                #[post("/vets")]
                async fn add() {}
                fn app() { App::new().service(web::scope("/api").route("/pets", web::get().to(all))); }
            """
        },
        "GET /api/pets, POST /vets",
    ),
    "axum": (
        {
            "main.rs": """
                use axum::Router;
                fn app() {
                    let pets = Router::new().route("/:id", get(one).put(change));
                    Router::new().nest("/pets", pets).route("/up", get(up));
                }
            """
        },
        "GET /pets/{id}, GET /up, PUT /pets/{id}",
    ),
}


@pytest.mark.parametrize("framework", ROUTES)
def test_a_frameworks_routes_are_read(framework):
    repo, expected = ROUTES[framework]
    assert found("serves", repo) == expected.split(", ")
    assert found("calls", repo) == []


def java(body, members=""):
    return {"A.java": f"class A {{ {members} void f(int id) {{ {body} }} }}"}


def csharp(body):
    return {"A.cs": f"class Pets(HttpClient http) {{ async Task F(int id) {{ {body} }} }}"}


YAML = {"src/main/resources/application.yml": "pets:\n  base-url: http://pets:80/v1"}
REQUESTS = {
    "feign": (
        {"A.java": '@FeignClient(name = "pets", path = "/v1") interface A { @GetMapping("/pets/{id}") Pet one(); }'},
        "GET pets /v1/pets/{id}",
    ),
    "feign with a url": (
        YAML
        | {"A.java": '@FeignClient(name = "a", url = "${pets.base-url}") interface A { @PutMapping("/a") void a(); }'},
        "PUT pets:80 /v1/a",
    ),
    "http interface": (
        {"A.java": '@HttpExchange("http://pets") interface A { @PostExchange("/pets") void add(); }'},
        "POST pets /pets",
    ),
    "retrofit": (
        {"A.kt": 'import retrofit2.http.*\ninterface A {\n @GET("pets/{id}")\n fun one(@Path("id") id: Int): Pet\n}'},
        "GET  /pets/{id}",
    ),
    "resttemplate": (
        YAML
        | java(
            'rt.getForObject(url + "/pets/" + id, Pet.class);',
            '@Value("${pets.base-url}") String url; RestTemplate rt;',
        ),
        "GET pets:80 /v1/pets/{id}",
    ),
    "exchange": (
        YAML | java('restTemplate.exchange(String.format("%s/pets/%d", pets.getBaseUrl(), id), HttpMethod.PUT, e);'),
        "PUT pets:80 /v1/pets/{id}",
    ),
    "webclient": (
        java(
            'web.delete().uri(b -> b.path("/pets/{id}").build(id)).retrieve();',
            'WebClient web; A(Builder b) { this.web = b.baseUrl("lb://pets").build(); }',
        ),
        "DELETE pets /pets/{id}",
    ),
    "restclient in kotlin": (
        YAML
        | {
            "A.kt": r"""
                class A(@Value("\${pets.base-url}") private val base: String, val client: RestClient) {
                    fun f(id: Int) = client.post().uri("$base/pets/${id}").retrieve()
                }
            """
        },
        "POST pets:80 /v1/pets/{id}",
    ),
    "java.net.http": (
        java('HttpRequest.newBuilder().uri(URI.create("http://pets/pets")).POST(body).build();'),
        "POST pets /pets",
    ),
    "typed httpclient": (
        csharp('await http.GetFromJsonAsync<Pet>($"api/pets/{id}?full=1");')
        | {
            "Program.cs": """
                services.AddHttpClient<IPets, Pets>(c => c.BaseAddress = new Uri(config["Urls:Pets"]));
                services.AddHttpClient<Vets>(c => { c.BaseAddress = new("https+http://vets"); });
            """,
            "appsettings.json": '{\n // Ours.\n "Urls": {"Pets": "http://pets",}\n}',
        },
        "GET pets /api/pets/{id}",
    ),
    "request message": (
        csharp('await http.SendAsync(new HttpRequestMessage(HttpMethod.Put, "http://pets/pets/" + id));'),
        "PUT pets /pets/{id}",
    ),
    "refit": (
        {
            "IPets.cs": 'public interface IPets { [Post("/pets")] Task Add(); }',
            "Program.cs": """
                services.AddRefitClient<IPets>().ConfigureHttpClient(c => { c.BaseAddress = new Uri("http://pets"); });
                services.AddRefitClient<IVets>().ConfigureHttpClient(c => { c.BaseAddress = new Uri("http://vets"); });
            """,
        },
        "POST pets /pets",
    ),
    "dapr": (csharp('await dapr.InvokeMethodAsync<Pet>(HttpMethod.Get, "pets", $"pets/{id}");'), "GET pets /pets/{id}"),
    "dapr by http": ({"a.js": "fetch(`http://localhost:3500/v1.0/invoke/pets/method/all`)"}, "GET pets /all"),
    "angular": (
        {
            "src/environments/environment.ts": "export const environment = { apiUrl: 'http://pets/api/' };",
            "src/pets.service.ts": """
                export class Pets {
                  private url = environment.apiUrl + 'pets';
                  one(id: number) { return this.http.get<Pet>(`${this.url}/${id}`); }
                }
            """,
        },
        "GET pets /api/pets/{id}",
    ),
    "angular's interceptor": (
        {
            "api.interceptor.ts": "const interceptor = (req, next) =>"
            " next(req.clone({ url: `http://pets/api${req.url}` }));",
            "pets.ts": "class A { f() { this.http.post('/pets', {}); } }",
        },
        "POST pets /api/pets",
    ),
    "an axios instance from another file": (
        {
            "api.js": "export default axios.create({ baseURL: process.env.API || 'http://pets/v1' })",
            "Pets.vue": "<template>\n<p/></template>\n<script>\nimport api from './api'\napi.delete('pets')\n</script>",
        },
        "DELETE pets /v1/pets",
    ),
    "a wrapper": (
        {"a.ts": "const apiFetch = (path, o) => fetch(`http://pets${path}`, o);\napiFetch('/pets')"},
        "GET pets /pets",
    ),
    "a path in a constant": (
        {"a.ts": "fetch(`http://pets${PETS_URL}`)", "urls.ts": "export const PETS_URL = '/pets'"},
        "GET pets /pets",
    ),
    "options in a variable": (
        {"a.js": "const options = { uri: 'http://pets/pets', method: 'PUT' }; request(options, done);"},
        "PUT pets /pets",
    ),
    "rtk query": (
        {"a.ts": "createApi({ endpoints: (build) => ({ add: build.query({ query: () => ({ url: '/pets' }) }) }) })"},
        "GET  /pets",
    ),
    "openapi-typescript-codegen": (
        {"a.ts": "__request(OpenAPI, { method: 'DELETE', url: '/pets/{id}', path: { id } })"},
        "DELETE  /pets/{id}",
    ),
    "openapi-fetch": ({"a.ts": 'client.PUT("/pets/{id}", { params })'}, "PUT  /pets/{id}"),
    "openapi-generator": (
        {
            "api.ts": """
                const add = async (id) => {
                  const localVarPath = `/pets/{id}`.replace(`{${"id"}}`, encodeURIComponent(String(id)));
                  const options = { method: 'POST', ...baseOptions };
                }
            """
        },
        "POST  /pets/{id}",
    ),
    "openapi-generator for python": (
        {"api.py": "# OpenAPI\nself.api_client.param_serialize(method='GET', resource_path='/pets/{id}')"},
        "GET  /pets/{id}",
    ),
    "kiota": ({"A.java": 'class A { A() { super(a, "{+baseurl}/pets/{id}{?full*}"); } }'}, "ANY  /pets/{id}"),
    "nswag": (csharp('urlBuilder_.Append("api/pets");\n'), "ANY  /api/pets"),
    "dart": ({"api.dart": "final path = r'/pets/{id}'.replaceAll('{id}', id);"}, "ANY  /pets/{id}"),
    "openapi-python-client": ({"a.py": '_kwargs = {"method": "put", "url": f"/pets/{id}"}'}, "PUT  /pets/{id}"),
    "a request object": (csharp('Send(new ApiRequest { Method = Verb.POST, Url = "/pets" });'), "POST  /pets"),
    "ocelot": (
        {
            "ocelot.json": """{"Routes": [{"DownstreamPathTemplate": "/pets/{id}", "ServiceName": "pets",
                "UpstreamHttpMethod": ["Put"]}]}"""
        },
        "PUT pets /pets/{id}",
    ),
    "a registry": (
        java('restTemplate.delete(discovery.getInstances("pets").get(0).getUri() + "/pets/" + id);'),
        "DELETE pets /pets/{id}",
    ),
    "flask's config": (
        {
            "app.py": "app.config['PETS_URI'] = 'http://{host}/{what}'.format(what='pets', host='pets')",
            "views.py": "requests.post(app.config['PETS_URI'])",
        },
        "POST pets /pets",
    ),
    "a module of addresses": (
        {
            "endpoints.js": "const util = require('util')\n"
            "module.exports = { petsUrl: util.format('http://pets%s', a) }",
            "a.js": "request(endpoints.petsUrl + '/pets', () => {})",
        },
        "GET pets /pets",
    ),
    "faraday": (
        {"a.rb": 'def f(id)\n  conn = Faraday.new(url: ENV.fetch("X", "http://pets"))\n  conn.get("/pets/#{id}")\nend'},
        "GET pets /pets/{id}",
    ),
    "laravel": (
        {
            "config/services.php": "<?php return ['pets' => ['url' => env('PETS', 'http://pets')]];",
            "A.php": "<?php function f($id) { Http::withToken($t)->put(config('services.pets.url') . \"/pets/$id\"); }",
        },
        "PUT pets /pets/{id}",
    ),
    "reqwest": (
        {"a.rs": 'fn f(id: u8) { let base = "http://pets"; client.post(format!("{base}/pets/{}", id)).send(); }'},
        "POST pets /pets/{id}",
    ),
}


@pytest.mark.parametrize("client", REQUESTS)
def test_a_clients_request_is_read(client):
    repo, expected = REQUESTS[client]
    apis = [api for api in linker.collect(files_of(repo)) if api.protocol == "http" and api.role != "forwards"]
    assert {(api.role, api.name.replace(" ", f" {api.host} ")) for api in apis} == {("calls", expected)}


@pytest.mark.parametrize(
    "repo",
    [
        java('redisClient.get("pets/1"); request.getHeaders().get("Accept"); petService.delete(id); map.put("/a", b);'),
        {"a.ts": "this.route.snapshot.paramMap.get('id'); this.form.get('name'); this.http.get('assets/a.svg')"},
        {"Shop.UnitTests/A.cs": csharp('await http.GetAsync("/pets");')["A.cs"]},
    ],
)
def test_what_is_no_request_of_the_product_is_left_alone(repo):
    assert found("calls", repo) == []
