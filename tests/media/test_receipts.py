"""Totals, currencies, dates and pages, from the text alone. In these texts "|" ends a line, and "||" a page."""

import random
from datetime import date
from decimal import Decimal

import pytest
from babel.dates import format_date
from babel.numbers import format_currency, get_currency_precision
from hypothesis import given, settings
from hypothesis import strategies as st

from mirage.media.receipts import Receipt, are_sheets_of_one, dates_of, grouped, shared_out


def read(text):
    return Receipt(text.replace("|", "\n"))


def cases(table):
    return [[cell.strip() for cell in line.split("=>")] for line in table.strip().splitlines()]


TOTALS = """
Total 9.98|Rounding 0.02|10.00|Cash 20.00|Change 10.00 => 10.00
Sub-total 8.00|Total tax 0.80|TOTAL|8.80|VISA 8.80|Tax summary|Total 8.00 0.80 => 8.80
Total 1.200,00|Tip 34,50|Grand total 1.234,50 => 1234.50
Rye loaf 4.20|Coffee 3.10 => None
Total 2 416,80 EUR => 2416.80 EUR
Total 1 202 416,80 € => 1202416.80 EUR
Sofa 2 000,00|Lamp 416,80|Total 2 416,80 => 2416.80
Total CHF 1\u2019380.50 => 1380.50 CHF
Total Fr. 1'380.- => 1380.00 CHF
Gesamt 45,- € => 45.00 EUR
Total Rs. 1,23,456.50 => 123456.50 Rs
Grand Total:- ₹12,34,567/- => 1234567.00 INR
Tea 100.00|Cake 20.00|Total 2 120.00 => 120.00
Total 3 120.00|Cash 120.00 => 120.00
Total items 3|Tea ¥520|TOTAL ¥520|Total items 3 => 520 ¥
Nasi goreng 45.000|Total Rp 1.245.000|Tunai 1.300.000|Kembali 55.000 => 1245000 IDR
Total Rp.45.000,- => 45000 IDR
Total Rp45.000,00 => 45000 IDR
Kopi 25.000|Total 25.000 => 25000
Total 1,480 yen => 1480 JPY
합계 12,000원 => 12000 KRW
Total 250.000 ₫ => 250000 VND
Repair 45|Total 45|Due on 15 March 2024 => 45
Repair 2.50 hours|Total $1,250 => 1250 $
Total KWD 12.500 => 12.500 KWD
Total BHD 1,234.567 => 1234.567 BHD
Tea 0.750|Cake 1.500|Total 2.250 => 2.250
Total TTC 119,600 DT => 119.600 TND
Prices in OMR|Total 12.345 => 12.345 OMR
ACME SDN BHD 123456-X|Total 12.50 => 12.50
Euro Car Parts|Total 12.50 => 12.50
Diesel 35.120 L|Total litres 35.120|Total 61.20 => 61.20
All amounts in CAD|Total $12.00 => 12.00 CAD
Total $12.00 AUD => 12.00 AUD
Total R$ 1.234,56 => 1234.56 BRL
Razem 1 234,56 zł => 1234.56 PLN
Total -30.00 => -30.00
Total \u221230,00 € => -30.00 EUR
Total -£30.00 => -30.00 GBP
Total $-30.00 => -30.00 $
Totaal € 30,00- => -30.00 EUR
Total (30.00) => -30.00
Total ($1,030.00) => -1030.00 $
Total 30.00 CR => -30.00
Total: - 30.00 => -30.00
Total - 30.00 => 30.00
Total------30.00 => 30.00
Total 30.00 - thank you => 30.00
Total 119.00 (VAT 19.00) => 119.00
Total 119.00 including VAT of 19.00 => 119.00
Total EUR 92.00 (USD 100.00) => 92.00 EUR
Subtotal 10.00 Tax 1.00 Total 11.00 => 11.00
Total 30.00|Cash -50.00|Change 20.00 => 30.00
Shop|CREDIT NOTE 7|Chair 30.00|Total 30.00 => -30.00
Shop Ltd Credit Note No. CN-7|For invoice 41|Total 30.00 => -30.00
Shop|*** REFUND ***|Coat 30.00|Total 30.00|Visa 30.00 => -30.00
Shop|RETURN|Coat 30.00|Total 30.00 => -30.00
Shop|Receipt|Coat 30.00|Total refund 30.00 => -30.00
Shop|Receipt|Coat 30.00|Total 30.00|Refunded to Visa 30.00 => -30.00
Shop|Receipt|Coat 30.00|Amount refunded: $30.00 => -30.00 $
Shop|RETURN|Coat -30.00|SALE|Hat 50.00|Total 20.00 => 20.00
Shop|Receipt|Coat 80.00|Refund -30.00|Total 50.00 => 50.00
Shop|Receipt|Coat 80.00|Refund 30.00|Total 50.00 => 50.00
Shop|Receipt|No refund|Refund policy|Returns within 30 days for a credit note|Total 30.00|REFUND => 30.00
Shop|Receipt|Refunds are given as a credit note|Total 30.00 => 30.00
Shop|Invoice 9|Goods 100.00|Less credit note 7 -30.00|Total 70.00 => 70.00
Northern Rail|RETURN|Adult 30.00|Total 30.00 => 30.00
Laden|Gutschrift Nr. 12|Gesamtbetrag 119,00 € => -119.00 EUR
Magasin|AVOIR N° 12|Total HT 100,00|TVA 20,00|Total TTC 120,00 => -120.00
Tienda|Factura rectificativa R-1|Total 121,00 => -121.00
Negozio|Nota di credito n. 3|Totale 122,00 => -122.00
Winkel|Creditnota 5|Totaal 121,00 => -121.00
店|返品|合計 ¥1,100 => -1100 ¥
Net total 200.00|VAT 20% 40.00|Total 240.00 => 240.00
Net amount 200.00|VAT 40.00|Shipping 5.00|Total 245.00 => 245.00
Net total 200.00|VAT 40.00 => None
Total 200.00|CGST 9% 18.00|SGST 9% 18.00|Invoice value 236.00 => 236.00
Total 240.00|VAT 40.00|Net 200.00 => 240.00
Total 240.00|Net 200.00|VAT 40.00 => 240.00
Total 240.00|Includes VAT 40.00 => 240.00
Total 240.00|Total VAT 40.00 => 240.00
Total 240.00|Total includes VAT of 40.00 => 240.00
Total before tax 200.00|Total sales tax 16.00|Total 216.00 => 216.00
Total 345.00|Amount paid 345.00|Balance due 0.00 => 345.00
Total 345.00|Less deposit 100.00|Balance due 245.00 => 345.00
Birthday card 2.50|Total 2.50|Tip 1.00|Grand total 3.50 => 3.50
Oil change 40.00|Tyres 60.00|Total 100.00|Visa 100.00 => 100.00
Total 100.00|Discount 10.00|Total after discount 90.00 => 90.00
Total 8.50|Pald amount 100.00|Change 91.50 => 8.50
Total $1,080.00|A late fee of $25.00 is payable after 30 days. => 1080.00 $
Total $1,080.00|Amount due if paid after June 1 $1,105.00 => 1080.00 $
Total 4.50|Suggested tip|15% 0.68 Total 5.18|20% 0.90 Total 5.40 => 4.50
Jam 14.35|Nasi 25.000|Teh 5.000|Total 30.000 => 30000
Total: $1,234.5 => 1234.5 $
Total 45€50 => 45.50 EUR
PINECROFT - REFUND|Coat 30.00|Total 30.00 => -30.00
Coat 30.00|Total 30.00|Refund to card ****1234 30.00 => -30.00
Coat 30.00|Total to be refunded 30.00 => -30.00
Total 300.00 USD|Exchange rate 0.92|Total in EUR 276.00 => 300.00 USD
Summe 200,00|Versand 10,00|MwSt 39,90|Saldo 249,90 => 249.90
Total 200.00|plus VAT 40.00 => None
Rounded 24.00|Cash 100.00|Change 76.00|Tax summary|Total 1.36 => 24.00
Taxi 30.00|Total paid 30.00 => 30.00
Timber 200.00|Total carried forward 200.00 => None
Summe netto 200,00|MwSt 19 % 38,00|Gesamtbetrag 238,00 => 238.00
Summe 200,00|zzgl. 19% USt. 38,00|Rechnungsbetrag 238,00|Bei Zahlung mit 2% Skonto 233,24 => 238.00
Gesamt netto 200,00|Umsatzsteuer 38,00|Gesamt brutto 238,00 => 238.00
Nettobetrag 200,00|Betrag MwSt 38,00|Endbetrag inkl. MwSt. 238,00 => 238.00
Zwischensumme 200,00|Summe netto 200,00|MwSt 38,00 => None
SUMME EUR 12,34|Geg. BAR EUR 20,00|Rückgeld EUR 7,66|Gesamtbetrag 11,53 0,81 12,34 => 12.34 EUR
Total HT 1 000,00 €|TVA 20 % 200,00 €|Total TTC 1 200,00 € => 1200.00 EUR
Total H.T. 100,00|Total T.V.A. 20,00|Net à payer 120,00 => 120.00
Montant TTC 120,00|Dont TVA 20,00|Total HT 100,00 => 120.00
Total HT 100,00|Total TVA 20,00 => None
Total HT 100,00|TVA non applicable, art. 293 B du CGI => 100.00
Total HT Total TVA Total TTC|100,00 20,00 120,00 => 120.00
Base imponible 100,00|Total IVA 21,00|Total factura 121,00 => 121.00
Total (IVA incluido) 12,10|Efectivo 20,00|Cambio 7,90 => 12.10
Totale imponibile 100,00|Totale IVA 22,00|Totale documento 122,00 => 122.00
TOTALE COMPLESSIVO 12,20|di cui IVA 2,20|Pagamento contante 20,00|Resto 7,80 => 12.20
Totaal excl. btw 100,00|Btw 21% 21,00|Totaal incl. btw 121,00 => 121.00
Total s/ IVA 100,00|Total IVA 23,00|Total a pagar 123,00 => 123.00
領収書|小 計 ¥1,000|消費税 ¥100|合 計 ¥1,100|お預り ¥2,000|お釣り ¥900 => 1100 JPY
請求書|ご請求金額 ¥11,000-|小計 10,000|消費税 1,000 => 11000 JPY
合計 1,100円|(内消費税 100円)|合計点数 3点 => 1100 JPY
发票|合计 ¥100.00 ¥13.00|价税合计(小写) ¥113.00 => 113.00 CNY
总计:58.50元|现金 100.00|找零 41.50 => 58.50 CNY
Välisumma 100,00|ALV 24,00|Yhteensä 124,00 => None
"""


@pytest.mark.parametrize(("text", "right"), cases(TOTALS))
def test_a_total_and_its_currency(text, right):
    amount, _, currency = right.partition(" ")
    assert (read(text).total, read(text).currency) == (None if amount == "None" else Decimal(amount), currency or None)


LOCALES = (
    "en_US:USD en_GB:GBP de_DE:EUR de_AT:EUR de_CH:CHF fr_FR:EUR fr_CH:CHF fr_CA:CAD es_ES:EUR es_CL:CLP it_IT:EUR "
    "nl_NL:EUR pt_BR:BRL pt_PT:EUR en_IN:INR id_ID:IDR ja_JP:JPY zh_CN:CNY ko_KR:KRW sv_SE:SEK nb_NO:NOK da_DK:DKK "
    "pl_PL:PLN cs_CZ:CZK hu_HU:HUF tr_TR:TRY vi_VN:VND en_US:KWD fr_TN:TND en_ZA:ZAR ru_RU:RUB ms_MY:MYR th_TH:THB"
)


@pytest.mark.parametrize("place", LOCALES.split())
def test_whatever_cldr_writes_is_read_back(place):
    (locale, currency), draw = place.split(":"), random.Random(0)
    for _ in range(40):
        digits = draw.choice([1, -1]) * draw.randrange(1, 10 ** draw.randint(1, 9))
        amount = Decimal(digits).scaleb(-get_currency_precision(currency))
        printed = format_currency(amount, currency, locale=locale, format_type=draw.choice(["standard", "accounting"]))
        assert read(f"Shop|Invoice 12|Goods {printed}|Total {printed}").total == amount, printed


@pytest.mark.parametrize("locale", ["en_GB", "en_US", "de", "fr", "es", "it", "nl", "pt", "id", "ja", "zh"])
def test_a_month_is_known_by_its_name(locale):
    days = [date(2024, month, month + 13) for month in range(1, 13)]
    for length in ("long", "medium"):
        texts = [f"Shop\n{format_date(day, length, locale)}\nTotal 1.00" for day in days]
        assert [one and one.date() for one in dates_of(texts)] == days


@pytest.mark.parametrize(
    ("texts", "days"),
    [
        (["on 02/03/2021", "25/12/18 19:14"], [date(2021, 3, 2), date(2018, 12, 25)]),
        (["on 02/03/2021", "12/25/2018"], [date(2021, 2, 3), date(2018, 12, 25)]),
        (["am 02.03.2021", "12/25/2018"], [date(2021, 3, 2), date(2018, 12, 25)]),
        (["2019-04-05", "5 Apr 2019", "APR 5, 2019", "05-APR-19"], [date(2019, 4, 5)] * 4),
        (["le 1er août 2024", "令和6年8月1日", "1 AOUT 2024"], [date(2024, 8, 1)] * 3),
        (["Tel 03-3362 4395, total 12.50", "45/45/2019", "2 Mars 12.50"], [None] * 3),
    ],
)
def test_a_receipts_date_is_in_the_order_of_the_others(texts, days):
    assert [one and one.date() for one in dates_of(texts)] == days


@pytest.mark.parametrize(
    "title",
    [
        "Rechnung",
        "Rechnungsnummer: 5",
        "FACTURE",
        "Reçu",
        "Factura",
        "Fattura",
        "Factuur",
        "Fatura",
        "領 収 書",
        "增值税发票",
        "Gutschrift",
    ],
)
def test_it_is_known_by_its_title(title):
    assert read(f"Shop|{title}|Thanks").calls_itself_one
    assert not read("Die Berechnung|J'ai reçu ta lettre, sans avoir le temps|We manufacture chairs").calls_itself_one


FILES = """
A|Invoice 41|Total carried forward 200.00||A|Invoice 41|Brought forward 200.00|Total 345.00 => 345.00
A|Invoice|Timber 200.00|Total 200.00||A|Invoice|Brought forward 200.00|Paint 145.00|Total 345.00 => 345.00
A|Invoice|Timber 200.00|Total c/f 200.00||Total b/f 200.00|Total 200.00 => 200.00
A|Rechnung|Übertrag 200,00||Übertrag 200,00|Leim 5,00|Übertrag 205,00||Übertrag 205,00|Gesamt 243,95 => 243.95
A|Facture|Bois 200,00|Total à reporter 200,00||Report 200,00|Total TTC 240,00 => 240.00
A|Invoice|Timber 200.00||Nails 45.00||Paint 100.00|Total 345.00 => 345.00
A|Invoice 41|Amount due 345.00||A|Invoice 41|Timber 345.00|Total 345.00 => 345.00
A|Invoice|Amount due 345.00||Details|Timber 345.00|Total 345.00 => 345.00
A|Invoice|Timber 200.00|Total 200.00|Page 1 of 2||A|Invoice|Paint 145.00|Total 345.00|Page 2 of 2 => 345.00
A|Invoice|Timber 200.00|Total 200.00||Paint 145.00|Total 345.00 => 345.00
A|Invoice 41|Timber 200.00|Page total 200.00||A|Invoice 41|Paint 145.00|Page total 145.00|Total 345.00 => 345.00
A|Invoice 41|Total 345.00||Terms|An invoice is due in 30 days.|Late fee 40.00 => 345.00
A|Invoice 41|Total 345.00||Terms|An invoice is due in 30 days||B|Receipt|Total 5.00 => 345.00 5.00
A|Credit note 7|Timber 200.00|Carried forward 200.00||Brought forward 200.00|Total 240.00 => -240.00
A|Credit note 7|For invoice 41|Timber 200.00||A|Credit note 7|Total 240.00 => -240.00
A|Invoice 41|Total 345.00||A|Credit note 7|For invoice 41|Total 45.00 => 345.00 -45.00
A|Invoice 41|Total 345.00||A|Invoice 42|Total 345.00 => 345.00 345.00
A|Receipt|Coffee 3.00|Total 3.00||A|Receipt|Coffee 3.00|Total 3.00 => 3.00 3.00
A|Coffee 3.00|Total 3.00||B|Tea 3.00|Total 3.00||A|Bun 2.00|Total 2.00 => 3.00 3.00 2.00
A|Receipt 1|Total 3.00||B|Receipt 1|Total 4.00 => 3.00 4.00
A|Receipt 02/03/2021|Total 3.00||A|Receipt 02/03/2021|Total 4.00 => 3.00 4.00
A|Receipt|Total 3.00|Page 1 of 2||B|Receipt|Total 4.00|Page 2 of 2 => 3.00 4.00
A|Receipt|Tea 3.00|Total 3.00|Page 1 of 2||A|Receipt|Bun 4.00|Total 4.00|Page 2 of 2 => 3.00 4.00
A|Receipt|Tea 3.00|Cash 5.00||A|Receipt|Total 4.00 => None 4.00
A|Receipt|Total 3.00|Cash 3.00||B|Bun 4.00|Tea 1.00 => 3.00 None
A|Invoice 1|Carried forward 5.00||Brought forward 5.00|Total 6.00||A|Invoice 2|Goods 7.00||Total 8.00 => 6.00 8.00
A|Invoice|VAT invoice no 123|Order 5|Total 3.00||B|Invoice|Total 4.00 => 3.00 4.00
A|Invoice 41|Timber 200.00|||| Paint 145.00|Total 345.00 => 345.00 None
"""


@pytest.mark.parametrize(("text", "totals"), cases(FILES))
def test_a_file_has_a_total_for_each_receipt_in_it(text, totals):
    pages = [page.replace("|", "\n") for page in text.split("||")]
    assert [str(read("|".join(pages[n] for n in own)).total) for own in grouped(pages)] == totals.split()


def test_pictures_are_one_invoice_only_if_they_say_so():
    first = read("A|Invoice 41|Timber 200.00|Carried forward 200.00")
    assert are_sheets_of_one(first, read("Brought forward 200.00|Total 345.00"))
    assert are_sheets_of_one(first, read("A|Invoice 41|Total 345.00"))
    assert not are_sheets_of_one(first, read("A|Invoice 42|Total 345.00"))
    assert not are_sheets_of_one(first, read("Tea 3.00|Total 3.00"))


@pytest.mark.parametrize(
    ("printed", "issuers", "settled"),
    [
        (["EUR", None], "ab", ["EUR", "EUR"]),
        (["EUR", None, None], "abc", ["EUR", None, None]),
        (["EUR", None, None], "aaa", ["EUR"] * 3),
        (["EUR", "GBP", None, None], "abac", ["EUR", "GBP", "EUR", None]),
        (["$", "$", "USD", "EUR"], "abcd", ["USD", "USD", "USD", "EUR"]),
        (["$", "CAD"], "ab", ["$", "CAD"]),
        (["$", "EUR"], "aa", ["$", "EUR"]),
        (["¥", "JPY", "CNY"], "abc", ["¥", "JPY", "CNY"]),
    ],
)
def test_a_currency_is_assumed_only_with_reason(printed, issuers, settled):
    assert shared_out(printed, issuers) == settled


@settings(derandomize=True, deadline=None)
@given(
    st.lists(
        st.sampled_from([*"0159.,' -()\n$¥%", "Total ", "Rp", "KWD", "000", "Invoice ", "Page "]) | st.text(max_size=2)
    )
)
def test_any_text_can_be_read(pieces):
    text = "".join(pieces)
    assert (total := Receipt(text).total) is None or total.is_finite()
    assert sorted(place for own in grouped([text, text[::-1], text]) for place in own) == [0, 1, 2]
    assert len(dates_of([text])) == 1
