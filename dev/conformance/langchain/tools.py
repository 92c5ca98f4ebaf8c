"""The functions of tools.go, in Python. Prints what LangChain sends OpenAI for them."""

import json
from collections.abc import Callable
from datetime import date, datetime
from enum import StrEnum
from typing import Annotated, Any, Literal

from langchain_core.tools import BaseTool, tool
from langchain_core.utils.function_calling import convert_to_openai_tool
from pydantic import BaseModel, Field

TOOLS: list[BaseTool] = []


def register_tool(function: Callable[..., None]) -> None:
    """Convert function to a tool, parsing its docstring, and append it to TOOLS."""
    TOOLS.append(tool(function, parse_docstring=True, error_on_invalid_docstring=False))


@register_tool
def ping_service() -> None:
    """Checks that the service is up."""


@register_tool
def add_integers(a: int, b: int) -> None:
    """Adds two integers."""


@register_tool
def get_weather(city: str, unit: Literal["摄氏", "华氏"] = "摄氏") -> None:
    """查询指定城市的当前天气。

    Args:
        city: 城市名称，例如 杭州
        unit: 温度单位
    """


@register_tool
def evaluate_expression(expression: str) -> None:
    """Evaluates an expression.

    Args:
        expression: numbers with + - * / and brackets, such as: (2 + 3) * 4
    """


@register_tool
def convert_currency(amount: float, source: str, target: str) -> None:
    """Converts money.

    Args:
        amount: the amount to convert
        source: the currency to convert from
        target: the currency to convert to
    """


@register_tool
def search_web(
    query: str, limit: int = 10, min_score: float = 0.5, safe: bool = True
) -> None:
    """Searches the web.

    Args:
        query: the search terms
        limit: the maximum number of results
        min_score: the lowest score
        safe: whether to filter
    """


@register_tool
def translate_text(text: str, language: str = "en") -> None:
    """Translates text.

    Args:
        text: the text, which may be long enough that its description
            continues on a second line
        language: the target

    Returns:
        the translation.
    """


@register_tool
def get_order(order_id: str, include_items: bool) -> None:
    """Fetches an order.

    Args:
        order_id: the order's number
    """


@register_tool
def send_email(to: list[str], subject: str) -> None:
    """Sends an email.

    Args:
        to: the addresses
        subject: the subject line
    """


@register_tool
def compute_determinant(rows: list[list[float]]) -> None:
    """Computes a determinant."""


@register_tool
def set_labels(labels: dict[str, str]) -> None:
    """Replaces the labels."""


@register_tool
def plot_series(series: dict[str, list[float]]) -> None:
    """Draws lines."""


@register_tool
def track_event(event: str, properties: dict[str, Any]) -> None:
    """Records an event."""


@register_tool
def store_value(key: str, value: Any) -> None:
    """Keeps any value."""


@register_tool
def sort_items(order: Literal["asc", "desc"]) -> None:
    """Sorts the items.

    Args:
        order: the direction
    """


class Priority(StrEnum):
    LOW = "low"
    HIGH = "high"


@register_tool
def open_ticket(priority: Priority) -> None:
    """Opens a ticket.

    Args:
        priority: how urgent it is
    """


@register_tool
def list_shifts(days: list[Literal["monday", "tuesday"]]) -> None:
    """Lists the shifts."""


@register_tool
def rate_product(stars: Annotated[int, Field(ge=1, le=5)]) -> None:
    """Rates a product.

    Args:
        stars: the rating
    """


@register_tool
def find_airport(code: Annotated[str, Field(pattern="^[A-Z]{3}$")]) -> None:
    """Finds an airport.

    Args:
        code: its IATA code
    """


@register_tool
def set_reminder(at: datetime, day: date) -> None:
    """Sets a reminder.

    Args:
        at: the time of the reminder
        day: the day that it is about
    """


class Address(BaseModel):
    street: str = Field(description="The street and number.")
    city: str


@register_tool
def ship_basket(to: Address, express: bool) -> None:
    """Ships the basket.

    Args:
        to: the delivery address
    """


class Item(BaseModel):
    sku: str
    quantity: int


@register_tool
def place_order(items: list[Item]) -> None:
    """Places an order."""


class Booking(BaseModel):
    name: str = Field(description="The guest name.")
    guests: int = Field(default=2, ge=1)


@tool(args_schema=Booking)
def book_table(name: str, guests: int) -> None:
    """Books a table."""


TOOLS.append(book_table)


@register_tool
def list_users(team: str | None = None) -> None:
    """Lists the users.

    Args:
        team: only this team
    """


@register_tool
def delete_file(path: str) -> None:
    """Deletes a file.

    The deletion cannot be undone.

    Args:
        path: the file
    """


@register_tool
def set_volume(level: int) -> None:
    """Sets the volume."""


if __name__ == "__main__":
    print(json.dumps([convert_to_openai_tool(t) for t in TOOLS]))
