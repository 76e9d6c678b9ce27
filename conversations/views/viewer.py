from django.http import Http404, HttpRequest, HttpResponse


def conversation_page(request: HttpRequest, pk: int) -> HttpResponse:
    raise Http404


window = conversation_page
