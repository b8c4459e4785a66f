"""Write the guides' tables to the current folder. Everything in them is made up."""

import numpy as np
import pandas as pd


def loans(rows: int, random: np.random.Generator) -> pd.DataFrame:
    """Sex has no effect of its own, but women earn less here, and so are declined more often."""
    sex = random.choice(["female", "male"], rows)
    income = random.lognormal(np.where(sex == "female", 10.45, 10.8), 0.35).round(-2)
    amount = random.lognormal(9.2, 0.5, rows).round(-2)
    years_in_job = random.geometric(0.15, rows) - 1
    missed_payments = random.poisson(0.5, rows)
    home = random.choice(["rent", "mortgage", "own"], rows, p=[0.45, 0.4, 0.15])
    risk = (
        2.6 * np.log(amount / income) + 0.9 * missed_payments - 0.15 * years_in_job + 0.7 * (home == "rent")
    )
    return pd.DataFrame(
        {
            "application": [f"A-{number}" for number in range(1, rows + 1)],
            "income": income.astype(int),
            "amount": amount.astype(int),
            "years_in_job": years_in_job,
            "missed_payments": missed_payments,
            "home": home,
            "sex": sex,
            "status": np.where(risk + 1.1 + random.logistic(size=rows) > 0, "defaulted", "repaid"),
        }
    )


def sales(rows: int, random: np.random.Generator) -> pd.DataFrame:
    """Prices fall with the distance from the town's centre, and rise by 6% a year."""
    days = np.sort(random.integers(0, 3 * 365, rows))
    north_km, east_km = random.normal(0, 2, (2, rows))
    kind = random.choice(["flat", "terraced", "detached"], rows, p=[0.35, 0.4, 0.25])
    area = np.select([kind == "flat", kind == "terraced"], [45, 70], 105) + random.integers(0, 45, rows)
    built = random.integers(1920, 2020, rows)
    price = 40_000.0 + 2_200 * area + 300 * (built - 1970) + 25_000 * (kind == "detached")
    price *= (0.85 + 0.4 * np.exp(-np.hypot(north_km, east_km) / 2)) * 1.06 ** (days / 365)
    return pd.DataFrame(
        {
            "sale": [f"S-{number}" for number in range(1, rows + 1)],
            "sold": np.datetime64("2023-01-01") + days,
            "latitude": (52 + north_km / 111).round(4),
            "longitude": (-1 + east_km / 68).round(4),
            "kind": kind,
            "area": area,
            "built": built,
            "price": (price * random.lognormal(0, 0.03, rows)).round(-3).astype(int),
        }
    )


COMPLAINTS = {
    "billing": [
        "I was charged twice for the {item}",
        "the invoice for the {item} shows the wrong amount",
        "when will the refund for the {item} reach my card",
        "my card was declined when I paid for the {item}",
        "the discount is missing from my bill",
    ],
    "delivery": [
        "the {item} has not arrived",
        "tracking for the {item} has not moved for days",
        "the courier left the {item} at the wrong address",
        "the parcel with the {item} came damaged",
        "can you deliver the {item} on another day",
    ],
    "account": [
        "I cannot log in to see my order for the {item}",
        "the link to reset my password does not work",
        "my account is locked",
        "how do I change my email address",
        "the code to sign in never comes",
    ],
}


def tickets(rows: int, random: np.random.Generator) -> pd.DataFrame:
    """One ticket in twenty was filed at random."""
    queues = random.choice(list(COMPLAINTS), rows)
    openings = random.choice(["", "Hello, ", "Good morning, ", "Sorry to ask, but ", "Once again, "], rows)
    items = random.choice(["lamp", "kettle", "desk", "rug", "chair", "mirror", "toaster", "shelf"], rows)
    endings = random.choice([".", ". Please help.", ". Thanks.", ". It is urgent.", ". Let me know."], rows)
    messages = [
        opening + random.choice(COMPLAINTS[queue]).format(item=item) + ending
        for queue, opening, item, ending in zip(queues, openings, items, endings, strict=True)
    ]
    return pd.DataFrame(
        {
            "ticket": [f"T-{number}" for number in range(1, rows + 1)],
            "message": [message[0].upper() + message[1:] for message in messages],
            "queue": np.where(random.random(rows) < 0.05, random.permutation(queues), queues),
        }
    )


if __name__ == "__main__":
    lent = loans(2_000, np.random.default_rng(0))
    sold = sales(1_400, np.random.default_rng(0))
    tables = {
        "loans.csv": lent[:1_500],
        "applications.csv": lent[1_500:].drop(columns="status"),
        "repayments.csv": lent[1_500:][["application", "status"]],
        "sales.csv": sold[:1_250],
        "new-sales.csv": sold[1_250:],
        "tickets.csv": tickets(600, np.random.default_rng(0)),
    }
    for name, table in tables.items():
        table.to_csv(name, index=False)
